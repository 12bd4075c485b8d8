// Adds a reporter to each run of Jest's scheduler.
"use strict";

const { begin, oldCode, relative, wanted } = require("./record.cjs");

function placeOf(test) {
  const project = test.context.config.displayName;
  return [relative(test.path), ...(project ? [project.name || project] : [])];
}

function outcomeOf({ status, failing }) {
  if (status === "failed") return "failed";
  return status === "passed" && !failing ? "passed" : "skipped";
}

function reporter(record, tests) {
  const waiting = new Set(tests.map((test) => placeOf(test).join("::")));
  return {
    onTestResult(test, result) {
      const place = placeOf(test);
      waiting.delete(place.join("::"));
      if (result.testExecError) record.add("failed", place);
      for (const each of result.testResults) {
        record.add(outcomeOf(each), [...place, ...each.ancestorTitles, each.title]);
      }
    },
    onRunComplete() {
      for (const name of waiting) record.add("unrun", [name]);
      record.end();
    },
    getLastError() {},
  };
}

module.exports = ({ prototype }) => {
  const schedule = prototype.scheduleTests;
  prototype.scheduleTests = function (all, ...rest) {
    const record = begin("jest");
    if (!record) return schedule.call(this, all, ...rest);
    const some = all.filter((test) => wanted(test.path));
    const tests = some.length ? some : all;
    if (oldCode) this._globalConfig = { ...this._globalConfig, bail: 0 };
    this.addReporter(reporter(record, tests));
    return schedule.call(this, tests, ...rest);
  };
};
