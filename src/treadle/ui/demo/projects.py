"""The two small projects that the demos work on. Each needs nothing but Python."""

SETTINGS = 'max_time = "2m"\n'  # Ends the agent even if the demo itself is killed outright.

PLAN_CHECK = "python -m unittest -q"
PLANNED_SHOP = {
    "PLAN.md": "- [ ] Add a discount\n- [ ] Add tax\n- [ ] Round prices to cents\n",
    "prices.py": "def total(price, quantity):\n    return price * quantity\n",
    "test_prices.py": """\
from unittest import TestCase

from prices import total


class Prices(TestCase):
    def test_total(self):
        self.assertEqual(total(2.5, 3), 7.5)
""",
    "treadle.toml": SETTINGS,
}

CI_CHECK = "python check.py"
BROKEN_SHOP = {
    "shop.py": """\
def total(price, quantity, percent_off):
    subtotal = price + quantity
    return subtotal - percent_off
""",
    "check.py": """\
from shop import total

CASES = {
    "three at 20": (total(20, 3, percent_off=0), 60),
    "three at 20 with 10% off": (total(20, 3, percent_off=10), 54),
}
failures = [
    f"{name} should cost {right}, not {got}" for name, (got, right) in CASES.items() if got != right
]
raise SystemExit("\\n".join(failures) or 0)
""",
    "treadle.toml": SETTINGS,
}
