import time

PATIENCE_SECONDS = 150  # One track with Maven or Gradle takes a minute on a busy machine.


def wait_until(condition, explain=lambda: ""):
    """Return the condition's first true value."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain\n{explain()}"
        time.sleep(0.01)
    return value
