"""A loopback proxy that can lose the answer to one request."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, client, doomed = self.server, self.request, False
        with socket.create_connection(("127.0.0.1", proxy.target)) as server, suppress(OSError):
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                if source is server and doomed:
                    proxy.lost += 1
                    proxy.meanwhile()
                    return
                if source is client and proxy.lose_answer_to and proxy.lose_answer_to in data:
                    doomed, proxy.lose_answer_to = True, None
                (server if source is client else client).sendall(data)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Relay)
        self.target, self.port = target, self.server_address[1]
        self.lose_answer_to, self.lost, self.meanwhile = None, 0, lambda: None


@contextmanager
def proxy_to(port):
    with Proxy(port) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
