"""Starts `python -m runner` and its workers by forking a process that has already imported everything.

Imports are most of the time that a short command takes. A forked command is still a process of its own, with
its own environment, directory, streams and exit status. Unlike a new interpreter, it shares the server's hash
seed, runs no `atexit` functions, and shows the server's command line and environment in /proc.
"""

import gc
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

# Python, the loader and BLAS read these once, so a process that changes one needs a new interpreter.
_READ_AT_START = ("PYTHON", "LD_", "LANG", "LC_", "TZ", "TMPDIR", "OMP_", "OPENBLAS_", "MKL_")
# These open drivers or files when they are imported, which a fork must not inherit.
_NOT_PRELOADED = ("amdsmi", "cuda", "cupy", "cupy_backends", "pyopencl", "runner.__main__")
# Libraries that the package imports on first use, or only together with one of the above.
_LIBRARIES = (
    *("jinja2.sandbox", "numpy.random", "plotly.offline", "pytools.persistent_dict"),
    *("scipy.linalg", "scipy.special", "tqdm"),
)


def _startup_variables(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


class ForkServer:
    """The tests' end of the server. The server starts at the first command."""

    def __init__(self):
        self._env, self._idle = dict(os.environ), []

    def run(self, command, **options):
        """Does what `subprocess.run` does, in the current directory. Concurrent calls get a server each."""
        try:
            process, connection = self._idle.pop()
        except IndexError:
            process, connection = self._start()
        connection.send((command, options | {"cwd": Path.cwd()}))
        outcome = connection.recv()
        self._idle.append((process, connection))
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _start(self):
        ours, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", __file__, str(theirs.fileno())]
            options = {"stdin": subprocess.DEVNULL, "pass_fds": [theirs.fileno()], "cwd": "/"}
            return subprocess.Popen(command, env=self._env, **options), ours

    def stop(self):
        while self._idle:
            process, connection = self._idle.pop()
            connection.close()
            process.kill()
            process.wait()


class _ForkingPopen(subprocess.Popen):
    """Runs `python -m runner` (in the server) and `python -c` (in a command) in the fork, without an exec."""

    def __init__(self, args, **options):
        env = dict(options.get("env") or os.environ)
        if _is_forked(args) and _startup_variables(env) == _server_variables:
            options["preexec_fn"] = partial(_interpret, args, env, options.get("pass_fds", ()))
            options["restore_signals"] = False  # a new interpreter would ignore SIGPIPE again
        super().__init__(args, **options)


def _is_forked(args):
    wanted = ["-m", "runner"] if os.getpid() == _server_pid else ["-u", "-c"]
    return isinstance(args, list) and args[:3] == [sys.executable, *wanted]


def _interpret(args, env, kept_descriptors):
    """Acts as the interpreter that `args` would start, and never returns."""
    status = 1
    try:
        _reset_process(env, kept_descriptors)
        sys.orig_argv = list(args)
        if args[1] == "-m":
            sys.argv = args[2:]
            sys.path.insert(0, str(Path.cwd()))
            runpy.run_module(args[2], run_name="__main__", alter_sys=True)
        else:
            sys.argv = ["-c", *args[4:]]
            sys.stdout.reconfigure(line_buffering=True)
            exec(args[3], {"__name__": "__main__"})
        status = 0
    except SystemExit as request:
        status = request.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            threading._shutdown()  # waits for threads, as the interpreter does
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(status if isinstance(status, int) else 1)


def _reset_process(env, kept_descriptors):
    gc.freeze()  # or the parent's garbage could close a descriptor whose number is in use again
    gc.enable()
    for descriptor in {*map(int, os.listdir("/proc/self/fd"))} - {0, 1, 2, *kept_descriptors}:  # noqa: PTH208
        with suppress(OSError):
            os.close(descriptor)
    os.environ.clear()
    os.environ.update(env)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    # Another thread of the parent may have held the old streams' locks.
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115


def _preload():
    sys.modules.update(dict.fromkeys(_NOT_PRELOADED))  # makes importing them fail
    package = import_module("runner")
    modules = pkgutil.walk_packages(package.__path__, "runner.", onerror=lambda _: None)
    for name in (*_LIBRARIES, *(module.name for module in modules)):
        with suppress(Exception):  # a command that needs the module imports it again, and reports the error
            import_module(name)
    for name in _NOT_PRELOADED:
        del sys.modules[name]


def _serve(connection):
    gc.disable()
    _preload()
    subprocess.Popen = _ForkingPopen
    while True:
        command, options = connection.recv()
        try:
            outcome = subprocess.run(command, **options)
        except Exception as error:
            outcome = error
        connection.send(outcome)


if __name__ == "__main__":
    _server_pid, _server_variables = os.getpid(), _startup_variables(os.environ)
    with suppress(EOFError, KeyboardInterrupt):
        _serve(Connection(int(sys.argv[1])))
