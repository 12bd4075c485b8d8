"""Asking the daemon something."""

import os
from typing import Any

import msgspec
import pynng

from treadle.adapters.home import Home
from treadle.app.daemon import require_same_log
from treadle.engine.actor import Value
from treadle.errors import TreadleError
from treadle.ui.ipc import protocol as p
from treadle.ui.ipc.protocol import socket_path

TIMEOUT_SECONDS = 5


class NoDaemon(TreadleError):
    pass


def ask(home: Home, body: Value, replies: Any = p.Running | p.RefusedReply) -> Any:
    """Never waits for a daemon that is dead or frozen, and never sends a request twice."""
    require_same_log(home)
    request = msgspec.json.encode(p.RequestMessage(p.VERSION, os.urandom(8).hex(), body))
    milliseconds = int(1000 * (TIMEOUT_SECONDS + getattr(body, "wait", 0)))
    try:
        with pynng.Req0(
            resend_time=-1, send_timeout=milliseconds, recv_timeout=milliseconds
        ) as socket:
            socket.dial(f"ipc://{socket_path(home)}", block=False)
            socket.send(request)
            return msgspec.json.decode(socket.recv(), type=p.ReplyMessage[replies]).body
    except (pynng.NNGException, msgspec.DecodeError) as error:
        raise NoDaemon(
            f"the daemon does not answer ({error}). "
            "To replace it: treadle daemon stop && treadle daemon start"
        ) from error
