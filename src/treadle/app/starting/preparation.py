from treadle.app.starting.request import StartRequest as Request
from treadle.app.starting.request import TrackWork as Work
from treadle.app.starting.request import folder_named
from treadle.app.starting.start import PreparedTrack as Prepared
from treadle.app.starting.start import (
    find_plan,
    find_task,
    find_work,
    harness_of,
    prepare,
    settings_from,
    task_of,
)

__all__ = [
    "Prepared",
    "Request",
    "Work",
    "find_plan",
    "find_task",
    "find_work",
    "folder_named",
    "harness_of",
    "prepare",
    "settings_from",
    "task_of",
]
