"""Each refusal, over real HTTP. The server runs here, so that a test can set its clock."""

import httpx
import pytest
import trio
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import Route

from treadle.adapters.home import Home
from treadle.ui.web import limits, server
from treadle.ui.web.access import Origin, Origins, SignIns
from treadle.ui.web.actions import ACTIONS
from treadle.ui.web.context import ServerConfig

PUBLIC = "https://treadle.example"


async def token(request):
    return PlainTextResponse(request.state.visit.csrf)


async def stream(_):
    async def ticks():
        while True:
            yield ":\n\n"
            await trio.sleep(0.01)

    return StreamingResponse(ticks(), media_type="text/event-stream")


class Site:
    def __init__(self, folder):
        self.now, self.listener = 0, server.listen(0)
        self.address = self.listener.getsockname()
        self.access = SignIns(lambda: self.now)
        origins = Origins(self.address[1], Origin.parse(PUBLIC))
        self.app = server.application(ServerConfig(Home(folder), folder), self.access, origins)
        self.app.router.routes[:0] = [Route("/token", token), Route("/stream", stream)]
        self.url, self.root = str(origins.local), self.access.root
        self.client = httpx.AsyncClient(base_url=self.url + self.root, trust_env=False, timeout=60)
        self.get = self.client.get

    async def sign_in(self, **options):
        return await self.get(f"{self.url}/sign-in?token={self.access.new_link()}", **options)

    async def post(self, path="/tracks/x/pause", headers=None, **fields):
        data = {"csrf": (await self.get("/token")).text, **fields}
        return await self.client.post(path, data=data, headers=headers)

    async def listen(self):
        return await self.client.send(self.client.build_request("GET", "/stream"), stream=True)


@pytest.fixture
async def site(tmp_path, nursery):
    site = Site(tmp_path)
    nursery.start_soon(server.serve, site.app, site.listener, trio.sleep_forever)
    async with site.client:
        yield site


async def test_a_stranger_gets_only_the_sign_in_page_from_every_route(site):
    assert site.address[0] == "127.0.0.1"
    for route in site.app.routes:
        for method in ("GET", "POST") if route.path not in ACTIONS else ("POST",):
            response = await site.client.request(method, route.path)
            assert (response.status_code, "Sign in" in response.text) == (401, True), route.path


async def test_a_link_becomes_a_cookie_once(site):
    link = f"{site.url}/sign-in?token={site.access.new_link()}"
    assert (await site.client.head(link)).status_code == 401
    assert (await site.get(link, headers={"Origin": "https://other.example"})).status_code == 403
    assert (await site.get(f"{site.url}/sign-in?token=é")).status_code == 401
    cookie = (await site.get(link)).headers["set-cookie"]
    assert all(part in cookie for part in ("HttpOnly", "SameSite=lax", "Max-Age=43200"))
    assert (await site.get("/token")).status_code == 200
    site.client.cookies.clear()
    assert (await site.get(link)).status_code == 401


async def test_the_cookie_is_sent_and_accepted_only_under_the_secret_path(site):
    response = await site.sign_in()
    assert response.headers["location"] == f"{site.root}/" != f"{SignIns().root}/"
    cookie, *attributes = response.headers["set-cookie"].split("; ")
    assert f"Path={site.root}" in attributes
    for root in ("", site.root[:-1], f"{site.root}0", SignIns().root):
        response = await site.get(f"{site.url}{root}/token", headers={"Cookie": cookie})
        assert response.status_code == 401


async def test_no_answer_tells_a_stranger_the_secret_path(site):
    await site.sign_in()
    paths = ("/", "/s/", "/sign-in", "/sign-in?token=x", "/sign-out", "/return.js", "/live.js")
    answers = [
        await site.client.request(method, site.url + path, headers=headers)
        for headers in ({}, {"Host": "other.example"}, {"Accept": "application/json"}) * 3
        for method in ("GET", "POST")
        for path in paths
    ]
    assert {one.status_code for one in answers} == {200, 401, 403, 429}
    assert not any(site.root[3:] in f"{one.headers.raw}{one.text}" for one in answers)


async def test_a_preview_gets_no_cookie_and_leaves_the_link_good(site):
    link = f"{site.url}/sign-in?token={site.access.new_link()}"
    apps = ("Slackbot-LinkExpanding 1.0", "TelegramBot (like TwitterBot)", "WhatsApp/2.23")
    for headers in ({"Sec-Purpose": "prefetch"}, *({"User-Agent": app} for app in apps)):
        assert (await site.get(link, headers=headers)).status_code == 401
    assert not site.client.cookies
    phone = {"User-Agent": "Mozilla/5.0 (Linux; Android 10; CUBOT X30) Chrome/120.0 Mobile"}
    assert (await site.get(link, headers=phone)).status_code == 303


async def test_a_link_expires_and_is_voided_by_the_next(site):
    first, second = site.access.new_link(), site.access.new_link()
    assert (await site.get(f"{site.url}/sign-in?token={first}")).status_code == 401
    site.now += limits.LINK_SECONDS
    assert (await site.get(f"{site.url}/sign-in?token={second}")).status_code == 401


@pytest.mark.parametrize("ending", ["expiry", "sign-out"])
async def test_a_cookie_and_its_open_stream_end_together(site, ending):
    cookie = (await site.sign_in()).headers["set-cookie"].partition(";")[0]
    events = await site.listen()
    if ending == "expiry":
        site.now += limits.VISIT_SECONDS
    else:
        await site.post("/sign-out")
    await events.aread()
    assert (await site.get("/token", headers={"Cookie": cookie})).status_code == 401


async def test_host_and_origin_are_compared_whole(site):
    await site.sign_in()
    port = site.address[1]
    for host in (f"LOCALHOST:{port}", "treadle.example", "treadle.example:443"):
        assert (await site.get("/token", headers={"Host": host})).status_code == 200
    for host in ("localhost", f"localhost.a.example:{port}", f"a@localhost:{port}", "localhost:x"):
        assert (await site.get("/token", headers={"Host": host})).status_code == 403
    near = (f"{PUBLIC}.a.example", "http://treadle.example", f"http://127.0.0.1:{port - 1}")
    for origin in (*near, "null", "http://["):
        assert (await site.post(headers={"Origin": origin})).status_code == 403
    assert "no track is named" in (await site.post(headers={"Origin": PUBLIC})).text


@pytest.mark.parametrize("headers", [{"Host": "treadle.example"}, {"X-Forwarded-Proto": "https"}])
async def test_a_cookie_given_through_a_tunnel_needs_tls(site, headers):
    response = await site.sign_in(headers=headers)
    assert "Secure" in response.headers["set-cookie"]
    assert response.headers["strict-transport-security"] == "max-age=31536000"


async def test_a_change_needs_the_csrf_token_of_its_own_sign_in(site):
    await site.sign_in()
    other = (await site.get("/token")).text
    await site.sign_in()
    for path in (*ACTIONS, "/open", "/sign-out"):
        assert (await site.post(path, csrf=other)).status_code == 403
    assert (await site.client.post("/tracks")).status_code == 403


async def test_every_answer_has_the_security_headers(site):
    answers = [await site.get("/"), await site.sign_in(), await site.get("/%ff/..%2f..%2flog.db")]
    assert [one.status_code for one in answers] == [401, 303, 404]
    for headers in (one.headers for one in answers):
        policy = headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy and "*" not in policy
        assert (headers["x-frame-options"], headers["cache-control"]) == ("DENY", "no-store")
        assert headers["x-content-type-options"] == "nosniff"


async def test_a_form_is_bounded_whether_or_not_it_states_its_length(site):
    async def chunks():
        yield b"text=" + b"x" * limits.MAX_FORM_BYTES

    await site.sign_in()
    assert (await site.post(text="x" * limits.MAX_FORM_BYTES)).status_code == 413
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (await site.client.post("/tracks", content=chunks(), headers=headers)).status_code == 413


async def test_an_upload_that_is_too_large_is_refused_before_it_is_sent(site):
    cookie = (await site.sign_in()).headers["set-cookie"].partition(";")[0]
    head = f"POST {site.root}/open HTTP/1.1\r\nHost: treadle.example\r\nCookie: {cookie}\r\n"
    async with await trio.open_tcp_stream(*site.address) as wire:
        await wire.send_all(f"{head}Content-Length: {limits.MAX_UPLOAD_BYTES + 1}\r\n\r\n".encode())
        assert (await wire.receive_some()).startswith(b"HTTP/1.1 413")


async def test_a_malformed_form_is_refused(site):
    await site.sign_in()
    for kind in ("multipart/form-data", "multipart/form-data; boundary=x"):
        response = await site.client.post("/open", content=b"junk", headers={"Content-Type": kind})
        assert response.status_code == 400


async def test_strangers_are_slowed_and_cannot_lock_the_owner_out(site):
    codes = [(await site.get("/")).status_code for _ in range(limits.STRANGERS_PER_MINUTE + 1)]
    assert codes[-2:] == [401, 429]
    await site.sign_in()
    assert (await site.get("/token")).status_code == 200


async def test_reads_and_actions_each_have_a_rate(site, monkeypatch):
    monkeypatch.setattr(limits, "ACTIONS_PER_MINUTE", 1)
    monkeypatch.setattr(limits, "READS_PER_MINUTE", 3)
    await site.sign_in()
    assert [(await site.post()).status_code for _ in range(2)] == [422, 429]
    assert [(await site.get("/token")).status_code for _ in range(2)] == [200, 429]


@pytest.mark.parametrize("limit", ["MAX_STREAMS", "MAX_STREAMS_PER_VISIT"])
async def test_open_streams_are_bounded_and_a_closed_one_makes_room(site, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    await site.sign_in()
    streams = [await site.listen() for _ in range(3)]
    assert [one.status_code for one in streams] == [200, 200, 429]
    await streams[0].aclose()
    with trio.fail_after(60):
        while (await site.listen()).status_code != 200:  # noqa: ASYNC110
            await trio.sleep(0.1)
