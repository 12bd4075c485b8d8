import json

from msgspec.structs import replace

from treadle.adapters.plans.loader import load_plan, read_plan
from treadle.adapters.plans.ticking import check_tickable, with_tick


def prd(*stories):
    return json.dumps({"userStories": [{"title": "Do it"} | story for story in stories]})


def bundle_item(description, **fields):
    fixed = {"category": "feature", "description": description, "steps": ["Look", "Leap"]}
    return fixed | {"passes": False, "regression_notes": ""} | fields


def manifest(ticks="00", **terms):
    items = [bundle_item(f"Part {n}", passes=tick == "1") for n, tick in enumerate(ticks, 1)]
    return json.dumps({"version": 1, "items": items, "runtime_contract": terms}, indent=2)


def bundle_files(ticks="00", **terms):
    return {
        ".ralph/plan.md": "# Execution Plan: totals\n",
        ".ralph/prompt.md": "Take one item from .ralph/items.json.\n",
        ".ralph/progress.md": "",
        ".ralph/items.json": manifest(ticks, **terms),
    }


class Folder:
    def __init__(self, path):
        self.path = path

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(text.encode())

    def load(self, text, name="PLAN.md"):
        self.write({name: text})
        self.plan = load_plan(name, self.path, self.path)
        if not self.plan.bundle:  # Its items never run in parallel.
            self.check_ticks()
        return self.plan.items

    def tick(self, data, item):
        return with_tick(data, replace(self.plan, items=(item,)), item.key)

    def check_ticks(self):
        """Every plan that a test loads must take Treadle's ticks, and change in no other way."""
        plan, path = self.plan, self.path / self.plan.path
        if len(plan.items) > 50:
            return
        check_tickable(plan, self.path)
        data = path.read_bytes()
        for place, item in enumerate(plan.items):
            if item.optional:
                continue
            path.write_bytes(ticked := self.tick(data, item))
            assert (ticked == data) == item.done
            now, expected = load_plan(plan.path, self.path, self.path), [*plan.items]
            expected[place] = replace(item, done=True, context=now.items[place].context)
            assert now == replace(plan, items=tuple(expected), how_to_tick=now.how_to_tick)
        path.write_bytes(data)

    def read(self, text=None, head=None, progress_size=0):
        if text is not None:
            self.write({self.plan.path: text})
        return read_plan(self.plan, self.path, head, progress_size)
