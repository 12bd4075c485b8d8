"""Plans in JSON, YAML or JSON Lines: one reader, whichever tool or person wrote the file.

`layout` finds the records, `vocabulary` says what their keys and values mean, `dependencies` works
out what each waits for, and `reader` makes items of them. `edits` writes a tick back.
"""

from treadle.adapters.plans.records.reader import read

__all__ = ["read"]
