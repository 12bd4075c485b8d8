// Writes one run's outcomes as they come, in the format of `runners.records`.
"use strict";

const { openSync, realpathSync, writeSync } = require("fs");
const path = require("path");
const settings = require("./settings.json");

const FOLDER = path.dirname(__dirname);
const OPTION = `--require ${JSON.stringify(path.join(__dirname, "preload.cjs"))}`;
const only = new Set(settings.only);

function relative(file) {
  try {
    return path.relative(settings.root, realpathSync(file));
  } catch (error) {
    return path.relative(settings.root, file);
  }
}

// Whether a test file is to run. On the old code, only some are.
function wanted(file) {
  return only.size === 0 || only.has(relative(file));
}

// A record, or undefined within another run.
function begin(runner) {
  const environment = process.env;
  if (environment.TREADLE_TEST_REPORTS !== FOLDER) return undefined;
  if (!require("worker_threads").isMainThread) return undefined;
  const name = `${runner}-${process.pid}-${process.hrtime().join("")}.tests`;
  const file = openSync(path.join(FOLDER, name), "a");
  const options = environment.NODE_OPTIONS || "";
  delete environment.TREADLE_TEST_REPORTS;
  environment.NODE_OPTIONS = options.replace(OPTION, "").trim();
  if (!environment.NODE_OPTIONS) delete environment.NODE_OPTIONS;

  let open = true;
  function write(text) {
    try {
      if (open) writeSync(file, text);
    } catch (error) {
      open = false; // With no end, the report is not believed.
    }
  }
  return {
    add: (outcome, parts) => write(`${outcome[0]} ${parts.join("::").replace(/\n/g, " ")}\n`),
    end() {
      write("end\n");
      open = false;
      Object.assign(environment, { TREADLE_TEST_REPORTS: FOLDER, NODE_OPTIONS: options });
    },
  };
}

module.exports = { begin, relative, wanted, oldCode: settings.old_code };
