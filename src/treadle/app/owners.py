"""Which host owns an actor of any kind, and whether that host lives."""

from contextlib import suppress
from typing import Protocol

from treadle.adapters.home import Home
from treadle.app.machines import Machines
from treadle.engine.jobs.bell import ring
from treadle.engine.log.store import Log
from treadle.engine.owner import HOST, OWNER, HostId, Owner, Released
from treadle.engine.presence import Liveness, Locks, Presence
from treadle.engine.replica import Replica, decode


class Processes(Liveness, Protocol):
    """The hosts on this machine. No method blocks, and none fails for a host that is gone."""

    def suspended(self, host: HostId) -> bool:
        """Whether it is stopped, as by Ctrl-Z."""

    def wake(self, host: HostId) -> None:
        """Have it read the log now. A wake-up may be lost, since each heartbeat reads it too."""

    def wake_daemon(self) -> None:
        """The same, for the daemon if there is one."""

    def forget(self, host: HostId) -> None:
        """Remove what a dead host has left behind."""


class RealProcesses(Locks):
    def __init__(self, home: Home) -> None:
        super().__init__(home.hosts)
        self._home = home

    def suspended(self, host: HostId) -> bool:
        import psutil

        with suppress(psutil.Error):
            return psutil.Process(host.pid).status() == psutil.STATUS_STOPPED
        return False

    def wake(self, host: HostId) -> None:
        ring(Presence(self._home.hosts, host).bell)

    def wake_daemon(self) -> None:
        ring(self._home.daemon_bell)

    def forget(self, host: HostId) -> None:
        Presence(self._home.hosts, host).erase()


class Owners:
    def __init__(
        self,
        log: Log,
        machines: Machines,
        leases: Liveness | None,
        processes: Processes | None = None,
    ) -> None:
        """`leases` is None unless other machines share the log."""
        self.log, self.machines, self.leases = log, machines, leases
        self.processes: Processes = processes or RealProcesses(machines.home)

    def liveness(self, host: HostId) -> Liveness:
        if self.leases is None or self.machines.is_here(host.machine):
            return self.processes
        return self.leases

    def of(self, stream: str) -> Owner | None:
        replica = Replica(self.log, OWNER, OWNER.stream(stream))
        host = replica.state
        if host is None:
            return None
        signs = (self.log.last(HOST.stream(host.id)), self.log.last(stream))
        last_sign = max(replica.updated, *(sign.time for sign in signs if sign))
        alive, here = self.liveness(host).alive(host), self.machines.is_here(host.machine)
        return Owner(
            host, alive, alive and here and self.processes.suspended(host), last_sign, here
        )

    def left_finished(self, stream: str) -> bool:
        """Whether an actor's last owner saw it finish, and nothing has happened to it since."""
        record = self.log.last(OWNER.stream(stream))
        event = decode(OWNER, record) if record else None
        if not isinstance(event, Released) or event.finished_at is None:
            return False
        return self.log.at(stream, event.finished_at + 1) is None
