"""What Treadle calls its refs and commits."""

from treadle.text.excerpts import headline


def private_ref(owner: str, leaf: str = "") -> str:
    """A ref that no branch or tag shows. With no leaf, the prefix of all the owner's."""
    return f"refs/treadle/{owner}/{leaf}"


def iteration_message(task: str, iteration: int) -> str:
    return f"{headline(task, 56)} (iteration {iteration})"


def repair_message(red: str) -> str:
    return f"Repair CI on {red[:8]}"
