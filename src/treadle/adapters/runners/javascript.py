"""Jest, Vitest and `node --test`: getting hooks/node into each Node.js that a check starts.

Jest gets one more reporter. Vitest is read through the results that it gives its reporters, and
Node's own runner through the events of each test file.
"""

import json
import re
import shlex

from treadle.adapters.runners.interface import FOLDER_VARIABLE, Hook, Invocation
from treadle.adapters.runners.records import install

_RESTORE = """case $NODE_OPTIONS in *{option}*) ;; *)
    if [ -n "${variable}" ]; then export NODE_OPTIONS="$NODE_OPTIONS "{option}; fi
esac
export TREADLE_NODE_SHIM="${{0%/*}}"
exec node "$@"
"""


def prepare(run: Invocation) -> Hook:
    """A shim puts the option back if the command sets NODE_OPTIONS, as Jest needs for modules."""
    if re.search(r"--(experimental-)?permission\b", run.scripts):
        return Hook()  # Node would refuse to read the hook, and stop.
    # Reports of coverage leave out a folder of this name.
    preload = str(install(run, "node", "node_modules") / "preload.cjs")
    option = f"--require {json.dumps(preload, ensure_ascii=False)}"
    shim = _RESTORE.format(option=shlex.quote(option), variable=FOLDER_VARIABLE)
    shims = {"node": shim} if "NODE_OPTIONS" in run.scripts else {}
    return Hook(options={"NODE_OPTIONS": option}, shims=shims)
