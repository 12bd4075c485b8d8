"""The program that makes one post: the file that holds the URL is its argument, the post its input.

As a job it has its track's proxy and certificates, and it outlives its host. It never prints the
URL or the server's own words, which may repeat it.
"""

import json
import os
import sys
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import httpx

from treadle.adapters.tls import trust

BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class PostResult(NamedTuple):
    status: int
    problem: str = ""
    retry_after: int = 0


def seconds_asked(retry_after: str) -> int:
    """The header is a number of seconds or a date. Anything else asks for nothing."""
    with suppress(ValueError, OverflowError):
        if retry_after.isdecimal():
            return round(float(retry_after))
        return max(0, round(parsedate_to_datetime(retry_after).timestamp() - time.time()))
    return 0


def post(url_file: Path, headers: dict[str, str], body: str) -> PostResult:
    try:
        url = url_file.read_bytes().decode()
    except FileNotFoundError:
        gone = "its URL is no longer kept. Give --notify-webhook to `treadle resume`"
        return PostResult(os.EX_CONFIG, gone)
    try:
        verify = trust(os.environ.get("SSL_CERT_FILE", ""))
        # The keeper has the deadline. A redirect is not followed, and the reply is not read.
        with httpx.stream(
            "POST", url, headers=headers, content=body, timeout=None, verify=verify
        ) as reply:
            code = reply.status_code
    except (httpx.InvalidURL, UnicodeError):
        return PostResult(os.EX_CONFIG, "its URL is not valid")
    except httpx.ConnectError as error:
        reason = str(error).replace(httpx.URL(url).host, "HOST")
        return PostResult(os.EX_TEMPFAIL, f"no connection: {reason}")
    except (httpx.HTTPError, OSError, ValueError, ImportError) as error:  # The last two: a proxy.
        return PostResult(os.EX_TEMPFAIL, f"no answer ({type(error).__name__})")
    if reply.is_success:
        return PostResult(os.EX_OK)
    status = os.EX_TEMPFAIL if reply.is_server_error or code in BUSY else os.EX_CONFIG
    problem = f"the server answered {code} {httpx.codes.get_reason_phrase(code)}"
    return PostResult(status, problem, seconds_asked(reply.headers.get("Retry-After", "")))


if __name__ == "__main__":
    status, *report = post(Path(sys.argv[1]), **json.load(sys.stdin.buffer))
    print(json.dumps(report))
    sys.exit(status)
