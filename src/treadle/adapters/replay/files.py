from treadle.adapters.replay.recording import recording_in as recording_in
from treadle.adapters.replay.recording import recording_of as recording_of
