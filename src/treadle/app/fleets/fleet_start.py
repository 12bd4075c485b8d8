from treadle.app.fleets.start import choose_name, names_taken_by, same_work
from treadle.app.fleets.start import continue_fleet as go_on
from treadle.app.fleets.start import existing_fleet as repeated
from treadle.app.fleets.start import record_fleet as start

__all__ = ["choose_name", "go_on", "names_taken_by", "repeated", "same_work", "start"]
