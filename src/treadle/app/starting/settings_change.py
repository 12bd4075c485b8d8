from treadle.app.starting.resume import LIMITS, vet_changes
from treadle.app.starting.resume import allowed_changes as vetted
from treadle.app.starting.resume import record_new_settings as change

__all__ = ["LIMITS", "change", "vet_changes", "vetted"]
