from treadle.app.starting.resume import resume_or_restart as revive
from treadle.app.starting.resume import save_environment as hand_over
from treadle.app.starting.resume import say_to_track as say

__all__ = ["hand_over", "revive", "say"]
