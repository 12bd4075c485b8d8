"""The voice of the demos."""

import subprocess
import sys
import textwrap

from treadle.errors import TreadleError
from treadle.ui.cli.output.terminal import ERASE, on_screen, show
from treadle.ui.demo.stage import Stage
from treadle.views.narration import Line

POLL_SECONDS = 0.02
WIDTH = 78
BLANK = Line("plain", "")


def tell(text: str) -> None:
    if on_screen():
        sys.stdout.write(ERASE)  # A host that is killed leaves its status line behind.
    show([BLANK, *(Line("heading", f"# {line}") for line in textwrap.wrap(text, WIDTH)), BLANK])


def type_command(stage: Stage, command: str) -> subprocess.Popen[bytes]:
    show([Line("heading", f"$ {command}")])
    return stage.start(command)


def expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise TreadleError(f"the demo went wrong: {otherwise}. The output above may say why.")
