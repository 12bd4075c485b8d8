"""Choosing whom to kill, and when."""

import os
import signal
import time
from collections import Counter
from contextlib import suppress

import psutil

from tools.soaker.work import DETACHED, FOREGROUND, PLAN
from treadle.engine.jobs.spool import KEEPER_MARK

MEAN_LULL_SECONDS = 0.15
AMBUSH_SECONDS = 0.2  # How long to lie in wait for the next event.
MAX_SAYS = 3

# Of each being killed at one stroke, which may so kill several at once. A command that is killed
# as often as a host would never get as far as being one.
ODDS = {"daemon": 0.25, "foreground host": 0.3, "agent": 0.5, "keeper": 0.3, "command": 0.03}


class Storm:
    def __init__(self, work, tracks, chance, quota):
        self.work, self.tracks, self.chance, self.quota = work, tracks, chance, quota
        self.project = work.project
        self.kills, self.after = Counter(), Counter()
        self.killed = set()
        """So that one which is slow to die counts once."""
        self.struck = set()
        """The agents that were killed, or whose keeper was."""
        self.witnessed = []
        """Each event, as it was seen before a kill."""

    def rage(self, calm):
        """Kill until the quota is met, the work is at rest or a person asks for calm."""
        says = 0
        while self.kills.total() < self.quota and not calm.is_set():
            self.work.retype()
            statuses = self.tracks.all().statuses
            if self.work.inactive(statuses):
                return
            working = any(one.name == DETACHED and not one.outcome for one in statuses)
            if working and says < MAX_SAYS and self.chance.random() < 0.1:
                says += 1
                self.work.say(f"word-{says}")
            hosts = [one.host_pid for one in statuses if one.name in (FOREGROUND, PLAN)]
            self.bide()
            self.strike(hosts)

    def bide(self):
        """Most time passes in waits, so half of the kills come just after an event instead."""
        time.sleep(self.chance.expovariate(1 / MEAN_LULL_SECONDS))
        if self.chance.random() < 0.5:
            head, give_up_at = self.tracks.log.head(), time.monotonic() + AMBUSH_SECONDS
            while self.tracks.log.head() == head and time.monotonic() < give_up_at:
                time.sleep(0.002)

    def strike(self, hosts):
        journal = self.work.journal()
        busy = {note.pid for note in journal} - {note.pid for note in journal if note.what == "end"}
        agents = sorted(map(int, busy - self.struck))
        targets = {
            "daemon": [self.project.daemon_pid()],
            "foreground host": hosts,
            "agent": agents,
            "keeper": agents,
            "command": [one.pid for one in self.work.typed.values() if one.code is None],
        }
        for kind, pids in targets.items():
            pid = self.chance.choice(pids or [None])
            if not pid or self.chance.random() > ODDS[kind] or self.kills.total() == self.quota:
                continue
            self.witnessed += self.tracks.log.scan(len(self.witnessed))
            with suppress(psutil.Error, ProcessLookupError):
                if self.kill(kind, psutil.Process(pid)):
                    self.kills[kind] += 1
                    self.after.update(record.type for record in self.witnessed[-1:])

    def kill(self, kind, process):
        """A psutil process knows when it started, and will not signal another with its pid."""
        victim = process.parent() if kind == "keeper" else process
        if not victim or victim in self.killed or not all(map(self.is_ours, (process, victim))):
            return False
        if kind == "keeper" and KEEPER_MARK not in victim.cmdline():
            return False
        if kind in ("agent", "keeper"):
            self.struck.add(str(process.pid))
        if os.getpgid(victim.pid) == victim.pid and self.chance.random() < 0.5:
            os.killpg(victim.pid, signal.SIGKILL)  # With its children, such as a git at work.
        else:
            victim.kill()
        self.killed.add(victim)
        return True

    def is_ours(self, process):
        """Only what this round has caused has its scratch state folder."""
        return process.environ().get("TREADLE_HOME") == str(self.project.home)
