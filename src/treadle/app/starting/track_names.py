from treadle.app.starting.request import (
    NAME,
    NAME_WORDS,
    check_name,
    free_name,
    new_id,
    numbered,
    stem_of,
)

__all__ = ["NAME", "NAME_WORDS", "check_name", "free_name", "new_id", "numbered", "stem_of"]
