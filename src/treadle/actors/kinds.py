"""Every kind of actor, by the first part of its streams' names."""

from typing import Any

from treadle.actors.fleet import FLEET
from treadle.actors.promotion import PROMOTION
from treadle.actors.quota import QUOTA
from treadle.actors.repair import REPAIR
from treadle.actors.session import SESSION
from treadle.actors.track.actor import TRACK
from treadle.actors.watch.actor import WATCH
from treadle.engine.actor import Actor
from treadle.engine.owner import HOST, OWNER

ACTORS: dict[str, Actor[Any]] = {
    actor.kind: actor
    for actor in (TRACK, SESSION, OWNER, HOST, QUOTA, FLEET, PROMOTION, REPAIR, WATCH)
}
