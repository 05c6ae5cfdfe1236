"""A benchmark whose figures the test dictates, a history for it, and servers on loopback. All synthetic."""

import json
import socket
import struct
import threading
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from runner.model import Metric, Result, Run
from runner.store.folders import run_folders
from runner.store.journal import read_run
from runner.workflow.run import Observer, RunOptions, run
from runner.workflow.selection import Selection

from support import store, write

RESULTS = Path("results")
STORED = Path(__file__).parent.parent / "store" / "stored" / "format-1"
# Takes the next of its case's figures; the last one stays.
_PROGRAM = """
cd "$(dirname "$0")"
echo "$1" >> calls
env > environment
figure=$(head -n 1 "figures-$1")
[ "$(wc -l < "figures-$1")" -gt 1 ] && sed -i 1d "figures-$1"
case $figure in crash) exit 9 ;; hang) exec sleep 600 ;; esac
echo gflops,time
awk -v x="$figure" 'BEGIN { printf "%s,%.9f\\n", x, 1000 / x }'
"""


def configure(cases=("a",), **keys):
    program = write("bench.sh", _PROGRAM).absolute()
    metrics = {"gflops": {"unit": "GFLOP/s", "better": "higher"}, "time": {"unit": "us", "better": "lower"}}
    suite = {"command": ["sh", str(program), "{{ n }}"], "matrix": {"n": list(cases)}, "parse": "csv"}
    write("mine.json", json.dumps({"suites": {"s": suite | {"metrics": metrics} | keys}}))
    for case in cases:
        figures(100, case=case)


def figures(*values, case="a"):
    write(f"figures-{case}", "".join(f"{value}\n" for value in values))
    write("calls", "")


def calls():
    return Path("calls").read_text().split()


def measure(*values, check=True, filters=(), **run_options):
    if values:
        figures(*values)
    selection = Selection(["mine.json"], family="cpu", filters=filters)
    return run(selection, RESULTS, Observer(), options=RunOptions(check=check, **run_options))


def verdict(judged, position=0):
    return judged.results[position].metrics[0].verdict


def dated(stored, days_ago):
    when = datetime.now(UTC) - timedelta(days=days_ago)
    started = when.isoformat(timespec="milliseconds")
    return replace(stored, id=f"{when:%Y%m%d-%H%M%S}-000000000", started=started, finished=started)


def seed(values, **run_options):
    """Unchecked runs, a day apart, in which every case had these figures."""
    first = measure(values[-1], check=False, **run_options)
    for age, value in enumerate(reversed(values[:-1]), start=1):
        scaled = [
            replace(
                r, metrics=(replace(r.metrics[0], value=value), replace(r.metrics[1], value=1000 / value))
            )
            for r in first.results
        ]
        store(dated(replace(first, results=tuple(scaled)), age))


def latest():
    return read_run(run_folders(RESULTS)[-1])


def result_of(case="c/s/n=1", value=100.0, device="GPU-1", **more):
    config, suite, *_ = case.split("/")
    fields = {"workload": "command", "params": {}, "backend": "cupy", "started": "2027-01-01T00:00:00+00:00"}
    fields |= {"metrics": (Metric("gflops", value, "GFLOP/s", "higher"),), "seconds": 0.1}
    return Result(id=case, config=config, suite=suite, device=device, **fields | more)


def run_of(results, days_ago=0, host="node", driver="580", **more):
    ids = dict.fromkeys(result.device for result in results)
    devices = {key: {"name": "H100", "index": index, "driver": driver} for index, key in enumerate(ids)}
    environment = {"configs": sorted({result.config for result in results}), "devices": devices}
    return dated(Run("", "", host, environment, tuple(results), len(results), **more), days_ago)


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    accepted: bool = False


class Server(ThreadingHTTPServer):
    """Acts out `script`, a step for each request, and then `otherwise`.

    A step is a status, (status, headers, body), "stall", "drip", "reset", or a function of the request.
    """

    def __init__(self, *script, otherwise=200):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.otherwise, self.requests = list(script), otherwise, []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that has hung up is part of the play."""

    @property
    def accepted(self):
        return [request for request in self.requests if request.accepted]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, dict(self.headers), body)
        step = server.script.pop(0) if server.script else server.otherwise
        server.requests.append(request)
        step = step(request) if callable(step) else step
        if step == "stall":
            server.closing.wait()
        elif step == "drip":
            self.wfile.write(b"HTTP/1.0 200 OK\r\nX-Slow: ")
            while not server.closing.wait(0.05):
                self.wfile.write(b"z")
        elif step == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
        else:
            status, headers, text = step if isinstance(step, tuple) else (step, {}, "")
            request.accepted = status < 300
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(text.encode())}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

    do_GET = do_POST = do_PUT = answer
