"""Which host owns an actor of any kind, and whether that host lives."""

from contextlib import suppress
from dataclasses import dataclass

from treadle.app.machines import Machines
from treadle.engine.liveness import Liveness
from treadle.engine.log.store import Log
from treadle.engine.owner import HOST, OWNER, HostId, Released
from treadle.engine.ownership import Owner
from treadle.engine.presence import Locks
from treadle.engine.replica import Replica, decode


def is_suspended(pid: int) -> bool:
    import psutil

    with suppress(psutil.Error):
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    return False


@dataclass(frozen=True)
class Owners:
    log: Log
    machines: Machines
    leases: Liveness | None
    """None unless other machines share the log."""

    def liveness(self, host: HostId) -> Liveness:
        if self.leases is None or self.machines.is_here(host.machine):
            return Locks(self.machines.home.hosts)
        return self.leases

    def of(self, stream: str) -> Owner | None:
        replica = Replica(self.log, OWNER, OWNER.stream(stream))
        host = replica.state
        if host is None:
            return None
        signs = (self.log.last(HOST.stream(host.id)), self.log.last(stream))
        last_sign = max(replica.updated, *(sign.time for sign in signs if sign))
        alive, here = self.liveness(host).alive(host), self.machines.is_here(host.machine)
        return Owner(host, alive, alive and here and is_suspended(host.pid), last_sign, here)

    def left_finished(self, stream: str) -> bool:
        """Whether an actor's last owner saw it finish, and nothing has happened to it since."""
        record = self.log.last(OWNER.stream(stream))
        event = decode(OWNER, record) if record else None
        if not isinstance(event, Released) or event.finished_at is None:
            return False
        return self.log.at(stream, event.finished_at + 1) is None
