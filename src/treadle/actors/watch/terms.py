from treadle.actors.watch.events import Role
from treadle.actors.watch.events import WatchTerms as Terms

__all__ = ["Role", "Terms"]
