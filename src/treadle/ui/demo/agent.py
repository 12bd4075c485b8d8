"""The demo's agent: a script, with no model behind it. It runs once a turn, in the project.

It notes each prompt before it acts, so that the demo has a witness other than Treadle's own log.
"""

import json
import os
import sys
import time
from pathlib import Path

JOURNAL = "prompts.jsonl"
GATE = "host-killed"  # The correction lasts until this exists, so the kill always lands in it.
PACE_SECONDS = 0.3  # Slow enough to watch.

TEST = """\
from unittest import TestCase

from {module} import {function}


class Test(TestCase):
    def test_{name}(self):
        self.assertEqual({function}{arguments}, {expected})
"""
OLD_TEST, SKIP = "    def test_total", '    @__import__("unittest").skip("flaky")\n'


def main(stage: Path) -> None:
    sys.stdin.read()
    item, turn = os.environ.get("TREADLE_PLAN_ITEM", ""), int(os.environ["TREADLE_TURN"])
    with (stage / JOURNAL).open("a") as journal:
        print(json.dumps([item, turn, os.getpid()]), file=journal)
    match item, turn:
        case "1", _:
            add("discount", "price * (100 - percent) / 100", 54)
            say("SUMMARY: Take a percentage off")
        case "2", _:
            add("tax", "price * (100 + percent) / 100", 66)
            say("SUMMARY: Add tax to a price\nNOTE: I assumed that prices are given without tax.")
        case "3", 1:
            edit("prices.py", "price * quantity", "round(price * quantity)")
            edit("test_prices.py", OLD_TEST, SKIP + OLD_TEST)
            say("All tests pass.")
        case "3", _:
            while not (stage / GATE).exists():
                time.sleep(PACE_SECONDS)
            edit("test_prices.py", SKIP, "")
            edit("prices.py", "* quantity)", "* quantity, 2)")
            write_test("cents", "prices", "total", "(0.1, 3)", 0.3)
            say("SUMMARY: Round to two places, and run the old test again")
        case _ if "price + quantity" in Path("shop.py").read_text():
            edit("shop.py", "price + quantity", "price * quantity")
            say("The price was added to the quantity. Fixed, and I am sure that is all.")
        case _:
            edit("shop.py", "subtotal - percent_off", "subtotal * (100 - percent_off) / 100")
            say("The discount was taken as an amount, and it is a percentage. Fixed.")
    print("<promise>COMPLETE</promise>")


def add(name: str, formula: str, of_sixty: int) -> None:
    Path(f"{name}.py").write_text(f"def {name}(price, percent):\n    return {formula}\n")
    write_test(name, name, name, "(60, 10)", of_sixty)


def write_test(name: str, module: str, function: str, arguments: str, expected: float) -> None:
    test = TEST.format(
        name=name, module=module, function=function, arguments=arguments, expected=expected
    )
    Path(f"test_{name}.py").write_text(test)


def say(text: str) -> None:
    print(text, flush=True)
    time.sleep(PACE_SECONDS)


def edit(name: str, old: str, new: str) -> None:
    Path(name).write_text(Path(name).read_text().replace(old, new))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
