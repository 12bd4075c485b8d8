"""Failures that a person can act on. They are shown as one message, without a traceback."""

import errno

REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "Free some space",
    errno.EDQUOT: "Free some of your quota",
    errno.EACCES: "Fix the permissions",
    errno.EROFS: "Make it writable",
}


class TreadleError(Exception):
    """Says what happened, where, and what to do next."""


class Refusal(TreadleError):
    """An actor's answer to a message that makes no sense in its present state."""


class TransientError(TreadleError):
    """Trouble with a network or a server, which may be gone on the next try."""


class DiskError(TreadleError):
    """A disk is full or closed to us. The same step will work once a person has fixed that."""


def with_disk_advice(error: BaseException) -> BaseException:
    """A full or unwritable disk's `OSError` as a `DiskError`, and any other error as it is."""
    if isinstance(error, OSError) and (remedy := REMEDIES.get(error.errno)):
        place = error.filename or "the disk"
        return DiskError(f"cannot use {place}: {error.strerror}. {remedy}, then try again.")
    return error


def first_error(error: BaseException) -> BaseException:
    """The first failure within the groups that nurseries raise."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
