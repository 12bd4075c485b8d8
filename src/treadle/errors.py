"""Failures that a person can act on. They are shown as one message, without a traceback."""


class TreadleError(Exception):
    """Says what happened, where, and what to do next."""


class Refusal(TreadleError):
    """An actor's answer to a message that makes no sense in its present state."""


def sole(error: BaseException) -> BaseException:
    """The first failure within the groups that nurseries raise."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
