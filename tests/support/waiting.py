import time

PATIENCE_SECONDS = 60  # Only a failing test waits this long, even on a busy machine.


def wait_until(condition, explain=lambda: ""):
    """Return the condition's first true value."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain\n{explain()}"
        time.sleep(0.01)
    return value
