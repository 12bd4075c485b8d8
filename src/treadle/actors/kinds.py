"""Every kind of actor, by the first part of its streams' names."""

from typing import Any

from treadle.actors.base import Actor
from treadle.actors.fleet.actor import FLEET
from treadle.actors.owner import HOST, OWNER
from treadle.actors.promotion.actor import PROMOTION
from treadle.actors.quota import QUOTA
from treadle.actors.repair.actor import REPAIR
from treadle.actors.session.actor import SESSION
from treadle.actors.track.actor import TRACK
from treadle.actors.watch.actor import WATCH

ACTORS: dict[str, Actor[Any]] = {
    actor.kind: actor
    for actor in (TRACK, SESSION, OWNER, HOST, QUOTA, FLEET, PROMOTION, REPAIR, WATCH)
}
