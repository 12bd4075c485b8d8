from treadle.app.fleets.start import DEFAULT_SIZE as USUAL_SIZE
from treadle.app.fleets.start import Lineup, line_up, read_rival, rival_names, rival_requests

__all__ = ["USUAL_SIZE", "Lineup", "line_up", "read_rival", "rival_names", "rival_requests"]
