from contextlib import contextmanager


class Violation(BaseException):
    """A guarantee is broken. A host would take an `Exception` for a mere fault."""

    @classmethod
    @contextmanager
    def of_any_error(cls, during, *expected):
        try:
            yield
        except expected:
            raise
        except Exception as error:
            unexpected = error.split(expected)[1] if isinstance(error, ExceptionGroup) else error
            if unexpected is None:
                raise
            raise cls(f"{unexpected!r} during {during}") from unexpected
