"""The fixed bounds of the loop. Those that a person can set are in `settings`."""

# Second chances. An agent that has not understood by the fifth telling will not by the sixth.
MAX_NUDGES = 5
MAX_CORRECTIONS = 5
MAX_RETRIES = 5

# An agent that cannot even read its prompt has a fault that waiting seldom fixes.
MAX_FAILED_STARTS = 3

# Five hours of background work in one iteration, at the default timeout.
MAX_WAITS = 10

# Usage limits in a row with no good turn between them: days of waiting for nothing.
MAX_USAGE_WAITS = 10

# A wait that will outlast the night is worth telling a person about.
LONG_WAIT_SECONDS = 6 * 3600

# How long an agent is kept up for a person's answer to its request for permission.
PERMISSION_SECONDS = 24 * 3600

# Idle turns with a denial, before the denial is taken to be the cause.
MAX_DENIED_STALLS = 2

# Prompts that wait for one track. More is a script that has run away.
MAX_QUEUED = 100

# Characters in one `say`. The queue is part of the state, and a file serves better for more.
MAX_SAID = 100_000

# One idle turn may be reading, and two a dead end. Five is a habit.
MAX_STALLS = 5

# Characters. A repair's prompt leaves the agent's context for the code, and CI's evidence shrinks
# to fit, though a person's own long instructions cannot squeeze out the cause.
MAX_REPAIR_PROMPT = 20_000
LEAST_EVIDENCE = 2_000
MAX_REPAIR_INSTRUCTIONS = 14_000  # What is left beside that and Treadle's own words.


# Failed reviews of one iteration that go to the agent. After that, a person hears both sides.
MAX_FAILED_REVIEWS = 2

# More tests than this do not all fail by chance, and a test that fails three times is not flaky.
MAX_FLAKY = 10
MAX_FLAKY_ATTEMPTS = 3

# Characters of the agent's reply that a reviewer and a person are shown.
MAX_EXPLANATION = 3_000

# A new test may hang on the old code. It gets this many times what it took with the work.
OLD_CODE_TIME_FACTOR = 5
OLD_CODE_SECONDS = 60  # At least.

# Items in a row that fail in the same way, before the cause is taken to be none of them.
MAX_ALIKE_FAILURES = 3

# Characters that a fresh session is told of earlier ones. With its headings, that is under 4,000.
MAX_MEMORY = 3_700

# Characters of all that a person has said with `--always`, which each session must read.
MAX_STANDING = 4_000
