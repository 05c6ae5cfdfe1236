"""A server on loopback that takes the uploads of the commands that a script starts."""

import os
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from runner.execute.environment import SECRETS


class Sink(ThreadingHTTPServer):
    def __init__(self, seconds: float = 0) -> None:
        """It takes `seconds` to answer. No other server stays named in the environment."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.seconds, self.is_up = seconds, True
        self.received: dict[str, list[bytes]] = defaultdict(list)  # by idempotency key
        for name in SECRETS:
            os.environ.pop(name, None)
        os.environ["RUNNER_UPLOAD_URL"] = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    server: Sink

    def do_POST(self) -> None:
        length, is_up = int(self.headers["Content-Length"]), self.server.is_up
        if len(body := self.rfile.read(length)) == length and is_up:
            self.server.received[self.headers["Idempotency-Key"]].append(body)
            time.sleep(self.server.seconds)
        self.send_response(200 if is_up else 401)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass
