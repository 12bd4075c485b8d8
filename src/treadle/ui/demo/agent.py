"""The demo's agent: a script, with no model behind it. It runs once a turn, in the project.

It notes each prompt before it acts, so that the demo has a witness other than Treadle's own log.
"""

import json
import os
import sys
import time
from pathlib import Path

JOURNAL = "prompts.jsonl"
GATE = "host-killed"  # The second turn lasts until this exists, so the kill always lands in it.
PACE_SECONDS = 0.3  # Slow enough to watch.


def main(stage: Path) -> None:
    prompt = sys.stdin.read()
    correcting = "10% off" in prompt and "price * quantity" in Path("shop.py").read_text()
    with (stage / JOURNAL).open("a") as journal:
        kind = "a correction" if correcting else "the task"
        print(json.dumps([int(os.environ["TREADLE_TURN"]), kind, os.getpid()]), file=journal)

    if correcting:
        say("I was wrong: the discount is still off. Looking into it...")
        while not (stage / GATE).exists():
            time.sleep(PACE_SECONDS)
        say("It was taken as an amount, and it is a percentage. Fixed.")
        edit("subtotal - percent_off", "subtotal * (100 - percent_off) / 100")
    else:
        say("The price was added to the quantity. Fixed, and I am sure that is all.")
        edit("price + quantity", "price * quantity")
    print("<promise>COMPLETE</promise>")


def say(text: str) -> None:
    print(text, flush=True)
    time.sleep(PACE_SECONDS)


def edit(old: str, new: str) -> None:
    shop = Path("shop.py")
    shop.write_text(shop.read_text().replace(old, new))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
