import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from treadle.adapters.github import Unavailable
from treadle.adapters.github.addresses import GitHubServer
from treadle.adapters.github.client import connection
from treadle.adapters.notify.poster import post
from treadle.adapters.tls import trust


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(204)
        self.end_headers()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the store is not a folder")
async def test_an_authority_in_the_systems_store_is_trusted(tmp_path, monkeypatch):
    async def ask():
        trust.cache_clear()
        async with connection(GitHubServer(url, url), httpx.URL(url)) as http:
            return (await http.post(url)).status_code

    make_certificate(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "company.pem", tmp_path / "key")
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        (tmp_path / "url").write_text(url := f"https://127.0.0.1:{server.server_port}")
        try:
            with pytest.raises(Unavailable, match="certificate is not trusted"):
                await ask()
            monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))  # Where OpenSSL finds the store.
            assert await ask() == 204
            assert post(tmp_path / "url", {}, "").status == 0
        finally:
            server.shutdown()
            trust.cache_clear()


def make_certificate(folder):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=Company"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key -out company.pem"
    for command in (f"{request} {files}", "rehash ."):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
