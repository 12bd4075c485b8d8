"""A shop with two bugs, and a check that needs nothing but Python."""

TASK = "Fix the shop's totals"
CHECK = "python check.py"

SHOP = """\
def total(price, quantity, percent_off):
    subtotal = price + quantity
    return subtotal - percent_off
"""

CHECKER = """\
from shop import total

CASES = {
    "three at 20": (total(20, 3, percent_off=0), 60),
    "three at 20 with 10% off": (total(20, 3, percent_off=10), 54),
}
failures = [
    f"{name} should cost {right}, not {got}" for name, (got, right) in CASES.items() if got != right
]
raise SystemExit("\\n".join(failures) or 0)
"""

SETTINGS = 'max_time = "2m"\n'  # Ends the agent even if the demo itself is killed outright.

FILES = {"shop.py": SHOP, "check.py": CHECKER, "treadle.toml": SETTINGS}
