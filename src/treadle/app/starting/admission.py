from treadle.app.starting.preflight import try_sandbox
from treadle.app.starting.request import StartResult as Admitted
from treadle.app.starting.resume import changed_settings as differing
from treadle.app.starting.resume import continue_existing as go_on
from treadle.app.starting.resume import existing_track as repeated
from treadle.app.starting.resume import ignored_settings as ignored
from treadle.app.starting.resume import same_task
from treadle.app.starting.start import admit, ignore_home
from treadle.app.starting.start import exclude_home as apart_from_home
from treadle.app.starting.start import set_up_host as equip
from treadle.app.starting.start import start_or_continue as run

__all__ = [
    "Admitted",
    "admit",
    "apart_from_home",
    "differing",
    "equip",
    "go_on",
    "ignore_home",
    "ignored",
    "repeated",
    "run",
    "same_task",
    "try_sandbox",
]
