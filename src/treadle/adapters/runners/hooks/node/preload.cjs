// Waits for a test runner to load, and then hooks it.
// Every Node.js that a check starts loads this, so it must be quick, and harmless in any version.
"use strict";

function attempt(action) {
  try {
    return action();
  } catch (error) {
    return undefined; // The tests are not counted.
  }
}

// Neither Jest nor Vitest can be given one more reporter from outside without losing the user's.
// So one of their classes gets a static field, which hands the class to a hook.
function hookClass(source, name, hook) {
  globalThis[Symbol.for("treadle")] = (file, found) => attempt(() => require(file)(found));
  const field = `static treadle = globalThis[Symbol.for("treadle")]("${hook}", this);`;
  return source.replace(`class ${name} {`, `$& ${field}`);
}

// `_compile` shows in stack traces, so it is replaced only while Jest's core is loading.
function watchForJest() {
  const modules = require("module");
  const pathsOf = modules._nodeModulePaths;
  modules._nodeModulePaths = function (folder) {
    if (String(folder).endsWith("/@jest/core/build")) {
      const compile = modules.prototype._compile;
      modules._nodeModulePaths = pathsOf;
      modules.prototype._compile = function (source, file, ...rest) {
        const found = file.startsWith(folder) && source.includes("class TestScheduler {");
        if (found) modules.prototype._compile = compile;
        const hooked = found ? hookClass(source, "TestScheduler", "./jest.cjs") : source;
        return compile.call(this, hooked, file, ...rest);
      };
    }
    return pathsOf.call(this, folder);
  };
}

function watchForVitest() {
  const edited = hookClass("class Vitest {", "Vitest", "./vitest.cjs");
  const edit = (url, loaded, text) =>
    url.includes("/vitest/dist/") && loaded.format === "module"
      ? { ...loaded, source: Buffer.from(loaded.source).toString().replace("class Vitest {", text) }
      : loaded;
  const modules = require("module");
  if (modules.registerHooks) {
    modules.registerHooks({ load: (url, context, next) => edit(url, next(url, context), edited) });
  } else {
    const load = `async (url, context, next) =>
      (${edit})(url, await next(url, context), ${JSON.stringify(edited)})`;
    modules.register(`data:text/javascript,${encodeURIComponent(`export const load = ${load}`)}`);
  }
}

// node:test listens for failures, or in some versions for the summary, on its stream
// of events as soon as it has one.
// With all files in one process, that is before this loads, so the first event shows the stream.
function watchForNodeTest() {
  const file = process.env.NODE_TEST_CONTEXT ? require("./node.cjs").beginFile() : undefined;
  const shared = /test-isolation[= ]none/.test(process.execArgv.join(" "));
  const [method, sign] = shared ? ["emit", "test:enqueue"] : ["on", "test:fail"];
  const prototype = require("events").prototype;
  const original = prototype[method];
  let waiting = true;
  prototype[method] = function watching(event) {
    if ((event === sign || event === "test:summary") && waiting) {
      waiting = false;
      waiting = !attempt(() => require("./node.cjs").follow(this, file, shared));
      if (!waiting && prototype[method] === watching) prototype[method] = original;
    }
    return original.apply(this, arguments);
  };
}

if (
  process.env.TREADLE_TEST_REPORTS + "/node_modules" === __dirname &&
  parseInt(process.versions.node, 10) >= 12
) {
  const shim = process.env.TREADLE_NODE_SHIM;
  if (shim) process.env.PATH = `${shim}:${process.env.PATH}`; // For npm's scripts.
  delete process.env.TREADLE_NODE_SHIM;
  attempt(watchForNodeTest);
  attempt(watchForJest);
  if (/\/vitest(\.mjs|\/dist\/cli\.js)?$/.test(process.argv[1])) attempt(watchForVitest);
}
