"""ralphy's list of tasks, in YAML or JSON. Its parallel groups run one task at a time."""

import msgspec

from treadle.actors.plans import PlanItem
from treadle.adapters.plans.items import Contents, ItemKeys, Words, conform


class Task(msgspec.Struct):
    title: Words
    completed: bool | None = None
    description: str | None = None


class Tasks(msgspec.Struct):
    tasks: list[Task]


def read(document: object) -> Contents:
    key, items = ItemKeys(), []
    for task in conform(document, Tasks).tasks:
        title, detail = task.title.strip(), (task.description or "").strip()
        items.append(PlanItem(key(f"{title}\n{detail}"), title, detail, done=bool(task.completed)))
    return Contents(tuple(items), 'set its "completed" to true')
