from treadle.app.watch_clones import file_of, with_known_webhook
from treadle.app.watch_clones import register as take
from treadle.app.watch_clones import registered as taken
from treadle.app.watch_clones import with_local_clone as localised

__all__ = ["file_of", "localised", "take", "taken", "with_known_webhook"]
