// Records the tasks in Vitest's state after each run.
"use strict";

const { begin, oldCode, relative, wanted } = require("./record.cjs");

function outcomeOf({ mode, result, fails }) {
  const state = result ? result.state : mode;
  if (state === "fail") return "failed";
  if (state === "pass") return fails ? "skipped" : "passed";
  return state === "skip" || state === "todo" ? "skipped" : "unrun";
}

// A suite stands under its own name only if it failed by itself, as when it cannot be loaded.
function add(record, task, name) {
  if (!task.tasks) return record.add(outcomeOf(task), name);
  const errors = (task.result && task.result.errors) || [];
  if (errors.length && outcomeOf(task) === "failed") record.add("failed", name);
  for (const each of task.tasks) add(record, each, [...name, each.name]);
}

module.exports = ({ prototype }) => {
  const run = prototype.runFiles;
  prototype.runFiles = async function (all, ...rest) {
    const record = begin("vitest");
    if (!record) return run.call(this, all, ...rest);
    const some = all.filter((one) => wanted(one.moduleId || (Array.isArray(one) ? one[1] : one)));
    if (oldCode) for (const { config } of [this, ...(this.projects || [])]) config.bail = 0;
    const addAll = () => {
      for (const file of this.state.getFiles()) {
        add(record, file, [relative(file.filepath), ...(file.projectName ? [file.projectName] : [])]);
      }
    };
    process.once("exit", addAll);
    try {
      return await run.call(this, some.length ? some : all, ...rest);
    } finally {
      process.removeListener("exit", addAll);
      addAll();
      record.end();
    }
  };
};
