from treadle.actors.watch.decide import choose_role as choose
from treadle.actors.watch.decide import mentions

__all__ = ["choose", "mentions"]
