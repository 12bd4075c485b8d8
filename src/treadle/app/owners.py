"""Which host owns an actor of any kind, whether that host lives, and on which machine."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from treadle.actors.settings import Assignment
from treadle.adapters.home import Home
from treadle.engine.jobs.wakeup import send_wakeup
from treadle.engine.log.store import Log
from treadle.engine.owner import HOST, OWNER, HostId, Machine, Owner, Released
from treadle.engine.presence import Liveness, Locks, Presence
from treadle.engine.replica import Replica, decode


@dataclass(frozen=True)
class Machines:
    home: Home
    several: bool
    """With SQLite there is only this one, wherever the log came from."""

    def is_here(self, machine: Machine | None) -> bool:
        """Whether its paths and pids are ours."""
        return self.same(machine, self.home.machine)

    def same(self, one: Machine | None, other: Machine | None) -> bool:
        if not self.several or one is None:
            return True
        return other is not None and one.id == other.id

    def began_in(self, assignment: Assignment, root: str) -> bool:
        """Whether a work tree of this machine is a track's workspace, or where it was started."""
        if assignment.anywhere and assignment.anywhere.started_in == root:
            return True
        paths = assignment.repository, assignment.workspace
        return root in paths and self.is_here(assignment.machine)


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
        send_wakeup(Presence(self._home.hosts, host).wakeup)

    def wake_daemon(self) -> None:
        send_wakeup(self._home.daemon_wakeup)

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
