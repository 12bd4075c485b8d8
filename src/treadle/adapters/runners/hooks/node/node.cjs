// Records the events of node:test, in the process that runs the tests.
// That is one for each file, since a newer `node --test` preloads nothing in its own.
"use strict";

const { readFileSync } = require("fs");
const { begin, relative, wanted } = require("./record.cjs");

class TestFile {
  constructor(record) {
    this.record = record;
    this.path = process.argv[1] || "";
    this.name = relative(this.path);
    this.followed = this.failed = this.drained = false;
    this.queued = this.reported = 0;
    process.once("beforeExit", () => (this.drained = true));
    process.once("exit", (code) => this.end(process.exitCode || code));
  }

  follow(stream, sharesProcess) {
    const titles = [];
    const add = (passed) => (data) => {
      const { type, error } = data.details || {};
      const file = sharesProcess && data.file ? relative(data.file) : this.name;
      const name = [file, ...titles.slice(0, data.nesting), data.name];
      const skipped = Boolean(data.skip || data.todo) || data.skip === "" || data.todo === "";
      const bySubtests = passed || (error && error.failureType === "subtestsFailed");
      this.reported += 1;
      this.failed = this.failed || !(passed || skipped);
      if (skipped) this.record.add("skipped", name);
      else if (type !== "suite" || !bySubtests) this.record.add(passed ? "passed" : "failed", name);
    };
    this.followed = true;
    stream.on("test:enqueue", () => (this.queued += 1));
    stream.on("test:start", (data) => (titles[data.nesting] = data.name));
    stream.on("test:plan", (data) => (this.drained = this.drained || data.nesting === 0));
    stream.on("test:pass", add(true));
    stream.on("test:fail", add(false));
  }

  // A file with no tests is one test, as Node sees it. An exit after the last test is no fault.
  end(code) {
    if (code) {
      if (!this.failed) this.record.add("failed", [this.name]);
    } else if (this.reported) {
      if (!this.drained && this.reported < this.queued) return;
    } else if (this.drained || !(this.followed || this.namesNodeTest())) {
      this.record.add(this.followed || this.namesNodeTest() ? "skipped" : "passed", [this.name]);
    } else {
      return;
    }
    this.record.end();
  }

  namesNodeTest() {
    try {
      return readFileSync(this.path, "utf8").includes("node:test");
    } catch (error) {
      return false;
    }
  }
}

function beginFile() {
  const record = begin("node");
  if (record && process.env.NODE_TEST_CONTEXT && !wanted(process.argv[1])) {
    record.end();
    process.exit(0);
  }
  return record && new TestFile(record);
}

// False for the stream of a process that only gathers what others report.
function follow(stream, begun, sharesProcess) {
  const runsTests = begun || sharesProcess || new Error().stack.includes("test_runner/harness");
  const file = runsTests && (begun || beginFile());
  if (file) file.follow(stream, sharesProcess);
  return Boolean(file);
}

module.exports = { beginFile, follow };
