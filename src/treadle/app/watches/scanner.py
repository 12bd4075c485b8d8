"""Scanning a watch's board. Every request is conditional, so an unchanged board costs no quota."""

import os
import time
from collections.abc import Mapping
from typing import NoReturn

import trio

from treadle.actors.watch.board import Board, Remark
from treadle.actors.watch.messages import Scanned
from treadle.actors.watch.pending import Scan
from treadle.actors.watch.terms import Terms
from treadle.adapters.github import pulls
from treadle.adapters.github.errors import GitHubError
from treadle.adapters.github.issues import Issues
from treadle.adapters.github.repositories import Repository, connect
from treadle.engine.host import Report
from treadle.text.redaction import Redactor


async def scan(
    terms: Terms, environment: Mapping[str, str], effect: Scan, report: Report
) -> NoReturn:
    """A report's id is random: a count would begin again with each host, and repeat an old id."""
    while True:
        board: Board | str
        try:
            board = await look(terms, environment, effect)
        except GitHubError as error:
            board = str(error)
        await report(os.urandom(8).hex(), Scanned(effect.key, board))
        await trio.sleep(effect.every - (time.time() - effect.since) % effect.every)


async def look(terms: Terms, environment: Mapping[str, str], effect: Scan) -> Board:
    """Issues come first: one that a merge has closed is then seen with that merge."""
    github, redact = await connect(environment, terms.github), Redactor(environment)
    issues = issues_of(github, terms, redact)
    listings = await issues.listed(effect.issues)
    refused = (one.number for one in listings if one.number in effect.refused)
    vouched = [number for number in refused if (await issues.read(number)).labeller_writes]
    statuses = [await pulls.status(github, number) for number in effect.pulls]
    remarks: list[Remark] = []
    for pull in statuses:
        if pull.state == "open":
            remarks += await pulls.remarks(github, pull.number, issues.writers, redact)
    return Board(listings, tuple(statuses), tuple(remarks), tuple(vouched))


def issues_of(github: Repository, terms: Terms, redact: Redactor) -> Issues:
    labels = [terms.label, *(f"{terms.label}:{role.name}" for role in terms.roles)]
    return Issues(github, labels, redact)
