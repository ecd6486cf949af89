"""A webhook and a mail server on loopback, which keep what they are sent."""

import asyncio
import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.smtp import SMTP


class Webhook(ThreadingHTTPServer):
    """It answers with `status`, and keeps a POST only if that is 200. One of over `limit` bytes gets 413."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Post)
        self.status, self.received, self.paths = 200, [], []
        self.limit, self.logins = 2**20, []
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/hooks/private-path?token=private-token"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Post(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        status = 413 if len(body) > self.server.limit else status
        self.server.paths.append(self.path)
        self.server.logins.append(self.headers["Authorization"])
        if status == 200:
            self.server.received.append(json.loads(body))
        self.send_response(status)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class Mailbox:
    def __enter__(self):
        self.received, self._loop = [], asyncio.new_event_loop()
        listening = self._loop.create_server(lambda: SMTP(self, hostname="mail.test"), "127.0.0.1", 0)
        self._server = self._loop.run_until_complete(listening)
        port = self._server.sockets[0].getsockname()[1]
        self.url = f"mailto://127.0.0.1:{port}?from=trawl@example.com&to=private-reader@example.com"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._server.close()
        self._loop.close()

    async def handle_DATA(self, _server, _session, envelope):
        self.received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"
