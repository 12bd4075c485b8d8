"""The program that makes one post: the file that holds the URL is its argument, the post its input.

As a job it has its track's proxy and certificates, and it outlives its host. It never prints the
URL or the server's own words, which may repeat it.
"""

import json
import os
import sys
from http import HTTPStatus
from pathlib import Path

import httpx

BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def post(url_file: Path, headers: dict[str, str], body: str) -> tuple[int, str]:
    try:
        url = url_file.read_bytes().decode()
    except FileNotFoundError:
        return os.EX_CONFIG, "its URL is no longer kept. Give --notify-webhook to `treadle resume`"
    try:
        # The keeper has the deadline. A redirect is not followed, and the reply is not read.
        with httpx.stream("POST", url, headers=headers, content=body, timeout=None) as reply:
            code = reply.status_code
    except (httpx.InvalidURL, UnicodeError):
        return os.EX_CONFIG, "its URL is not valid"
    except httpx.ConnectError as error:
        return os.EX_TEMPFAIL, f"no connection: {str(error).replace(httpx.URL(url).host, 'HOST')}"
    except (httpx.HTTPError, OSError, ValueError, ImportError) as error:  # The last two: a proxy.
        return os.EX_TEMPFAIL, f"no answer ({type(error).__name__})"
    if reply.is_success:
        return os.EX_OK, ""
    status = os.EX_TEMPFAIL if reply.is_server_error or code in BUSY else os.EX_CONFIG
    return status, f"the server answered {code} {httpx.codes.get_reason_phrase(code)}"


if __name__ == "__main__":
    status, problem = post(Path(sys.argv[1]), **json.load(sys.stdin.buffer))
    print(problem)
    sys.exit(status)
