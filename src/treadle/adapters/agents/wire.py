"""JSON lines, as the live agents speak them."""

from types import UnionType
from typing import Annotated, Any

import msgspec

from treadle.adapters.agents.dialect import Send

Count = Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)]
"""JSON sets no bound on a number, and arithmetic with floats does."""

METHOD_NOT_FOUND = -32601
REFUSAL = {
    "code": METHOD_NOT_FOUND,
    "message": "Nobody is here to answer: this session runs unattended.",
}
"""JSON-RPC's error, for a request that only a person could answer."""


def parse(data: bytes | msgspec.Raw, shape: type | UnionType) -> Any:
    """The JSON as that shape, or None if it is anything else."""
    try:
        return msgspec.json.decode(str(data, errors="replace"), type=shape)
    except (msgspec.DecodeError, RecursionError):
        return None


def send(name: str, **message: object) -> Send:
    return Send(name, msgspec.json.encode(message) + b"\n")
