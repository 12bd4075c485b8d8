"""What an agent is told when it is to write a `.ralph/` bundle."""

from treadle.actors.track.prompts import fenced
from treadle.text.excerpts import headline

PLANNING_TASK = """\
Plan: {title}

Write a plan for the goal below, as four files in .ralph/. Do not begin the work, change no file
outside .ralph/, and make no commit. Study the code first, and any document that the goal names.

## The goal

{goal}

## How the plan will be used

Treadle will run it with nobody present. Each iteration is a fresh session that is given prompt.md
and finishes one item. Treadle then runs the gates itself. It rejects the work if a gate that passed
before now fails, if an item was reworded, added or removed, or if more than one was ticked. The run
is complete when every item and every gate passes.

If the goal is too unclear to plan, or nothing on this machine could show that it has been reached,
write nothing: ask your question and claim BLOCKED.

## .ralph/plan.md

The title "Execution Plan: " and the goal in a few words. Then these sections: Source Inputs,
Objective, Scope In, Scope Out, Constraints, Prioritization Strategy, Completion Definition. Sum up
the documents that you drew on. Do not paste them.

## .ralph/items.json

    {{
      "version": 1,
      "runtime_contract": {{
        "verification_gates": [{{"name": "tests", "command": "the project's test command"}}],
        "require_progress_append": true,
        "require_one_item_per_iteration": true,
        "require_commit": true,
        "source_docs": []
      }},
      "items": [
        {{
          "category": "feature",
          "description": "One outcome that can be observed",
          "steps": ["How to see that it holds"],
          "passes": false,
          "regression_notes": ""
        }}
      ]
    }}

- An item is the size of one commit, and leaves the gates no worse than it found them.
- Every item begins with "passes" false and no notes. Leave out what is done already.
- A gate is a real command of this project that ends by itself, and fails when the work is wrong: no
  server, no watcher, no "|| true". Its program must be installed now. Give at least one if you can.
- Set "require_commit" to false only if the work changes no file.
- If the goal asks that documents stay untouched, list them in "source_docs" and add
  "require_clean_source_docs": true.

## .ralph/progress.md

Empty.

## .ralph/prompt.md

Rules for a session that knows nothing else. They must tell it to:

- read plan.md, items.json, progress.md and the git history, then choose one unfinished item;
- settle any doubt with a cautious assumption that can be undone, and record it, without asking;
- follow the item's steps, run the gates, and weaken no gate or test;
- edit only "passes" and "regression_notes", and set an item that has regressed back to false;
- append to progress.md the item, the reasoning, the files changed, the results of the gates and
  notes for the next session, and then commit;
- count as a blocker only missing credentials, accounts, paid services, hardware, rights or tools,
  or the need to destroy something. It then tries a local stand-in that meets the steps, or else
  records the blocker and takes another item. It never ticks an item that it could not verify;
- stop after one item, with one tag alone on the last line: <promise>NEXT</promise> while items
  remain, <promise>COMPLETE</promise> when all pass, <promise>WAIT</promise> in place of polling,
  or <promise>BLOCKED</promise>, after a question, when every remaining item is blocked."""


def task_for(goal: str) -> str:
    return PLANNING_TASK.format(title=headline(goal), goal=fenced(goal))
