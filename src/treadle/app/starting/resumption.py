from treadle.app.starting.resume import find_resumable as find
from treadle.app.starting.resume import takeover_name as name_of
from treadle.app.starting.resume import takeover_notice as left_behind
from treadle.app.starting.resume import takeover_request as takeover

__all__ = ["find", "left_behind", "name_of", "takeover"]
