"""The process that starts native programs, logs their output, and lets nothing of theirs live on.

It adopts whatever a program orphans, so no child escapes by calling setsid or forking twice. It has a
session of its own, so it outlives a supervisor that is killed outright, and then ends the program too.
It runs as a script, and imports nothing of ours, to start quickly.
"""

import ctypes
import fcntl
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any, BinaryIO

_PR_SET_CHILD_SUBREAPER = 36
# For a launcher to end its ranks on other nodes.
_GRACE_SECONDS = 1.0
# A process stuck in a GPU driver may not die at all.
_KILL_SECONDS = 4.0
# For a helper such as tee to pass on the last of the output.
_LINGER_SECONDS = 0.2
_READ_BYTES = 2**16
_HELD_BYTES = 2**20
# Of a log that passes the limit. Runaway programs must not fill the disk, one case after another.
_KEPT_BYTES = 2**20


class _Pump:
    """Copies stdout and stderr to one log by whole lines, so that neither cuts into the other's figures."""

    def __init__(self, log: BinaryIO, pipes: list[int], limit_bytes: int, masks: dict[bytes, bytes]) -> None:
        self._log, self._room, self._masks = log, limit_bytes, masks
        self._held = {pipe: bytearray() for pipe in pipes}
        self.open = list(pipes)

    def copy(self, seconds: float | None, others: list[int]) -> list[int]:
        """Waits for output or for one of `others`, and returns those of them that are ready."""
        ready = select.select([*self.open, *others], [], [], seconds)[0]
        for pipe in self._held.keys() & ready:
            data, held = os.read(pipe, _READ_BYTES), self._held[pipe]
            held += data
            if not data:
                self.open.remove(pipe)
            elif b"\n" in data or len(held) > _HELD_BYTES:
                end = held.rfind(b"\n") + 1 or len(held)
                self._write(held[:end])
                del held[:end]
        return [each for each in ready if each in others]

    def drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.open and (left := deadline - time.monotonic()) > 0:
            self.copy(left, [])

    def finish(self) -> None:
        output, errors = self._held.values()
        self._write((errors + b"\n" if errors else b"") + output)

    def _write(self, data: bytes | bytearray) -> None:
        self._room -= len(data)
        if self._room < 0:
            self._log.truncate(_KEPT_BYTES)
            raise OverflowError
        for secret, mask in self._masks.items():
            data = data.replace(secret, mask)
        self._log.write(data)
        self._log.flush()


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _end_descendants() -> None:
    if not _has_children():
        return
    import psutil

    started, asked = time.monotonic(), set()
    while _has_children() and (elapsed := time.monotonic() - started) < _KILL_SECONDS:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if elapsed >= _GRACE_SECONDS:
                    process.kill()
                elif process.pid not in asked:
                    asked.add(process.pid)
                    process.terminate()
        time.sleep(0.01)


def _start(request: dict[str, Any], stack: ExitStack) -> "subprocess.Popen[bytes]":
    # Should we be killed too, this pipe loses its writer, and the kernel kills the program's group.
    # PR_SET_PDEATHSIG would reach only the program itself, and needs a slow fork to set.
    theirs, ours, stdin = *os.pipe(), os.open(request["stdin"], os.O_RDONLY)
    for descriptor in (theirs, ours, stdin):
        stack.callback(os.close, descriptor)
    stack.callback(_end_descendants)
    process = subprocess.Popen(
        request["argv"],
        cwd=request["cwd"],
        env={**os.environb, **{os.fsencode(k): v for k, v in request["env"].items()}}
        if request["env"]
        else None,
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=[theirs],
        process_group=0,  # a script's `kill 0` must not reach us
    )
    with suppress(OSError):  # some sandboxes lack these
        fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(theirs, fcntl.F_SETOWN, -process.pid)
        fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
    return process


def _run(request: dict[str, Any], connection: Connection, signals: int) -> dict[str, Any] | None:
    """Runs a program, and returns how it ended, or None if we were told to stop."""
    supervisor = connection.fileno()
    with ExitStack() as stack:
        log = stack.enter_context(open(request["log"], "ab"))  # noqa: PTH123
        started, process = time.perf_counter(), _start(request, stack)
        assert process.stdout and process.stderr
        pipes = [stack.enter_context(pipe).fileno() for pipe in (process.stdout, process.stderr)]
        pump, outcome = _Pump(log, pipes, request["limit_bytes"], request["masks"]), None

        def must_stop() -> bool:
            ready = pump.copy(None, [supervisor, signals])
            return supervisor in ready or bool(ready and _told_to_stop(signals))

        while process.poll() is None:
            if must_stop():
                break
        else:
            outcome = {"status": process.returncode, "seconds": time.perf_counter() - started}
            pump.drain(_LINGER_SECONDS)
        if outcome and request["keep_descendants"] and not process.returncode:
            connection.send(outcome)
            outcome = None
            while not must_stop():
                pass
        _end_descendants()
        pump.drain(_KILL_SECONDS if outcome else _LINGER_SECONDS)
        pump.finish()
        return outcome


def _told_to_stop(signals: int) -> bool:
    return any(number != signal.SIGCHLD for number in os.read(signals, 4096))


def _serve(connection: Connection) -> None:
    prctl = ctypes.CDLL(None).prctl
    prctl.argtypes = ctypes.c_int, ctypes.c_ulong
    prctl(_PR_SET_CHILD_SUBREAPER, 1)
    signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    while True:
        if signals in select.select([connection.fileno(), signals], [], [])[0]:
            if _told_to_stop(signals):
                return
            continue
        request = connection.recv()
        try:
            outcome = _run(request, connection, signals)
        except OverflowError:
            outcome = {
                "problem": f"its output is longer than the limit of {request['limit_bytes'] >> 30} GiB"
            }
        except (OSError, ValueError) as error:
            outcome = {"error": error}
        if outcome is None:
            return
        connection.send(outcome)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
