from treadle.adapters.replay.records import verify as verify
from treadle.adapters.replay.records import without_gaps as without_gaps
