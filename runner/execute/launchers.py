"""Programs that only start another one, which is then what is measured."""

import re

_INTERPRETER = re.compile(r"(?:ba|da|z|k|t?c|fi)?sh|python[\d.]*")
_LAUNCHER = re.compile(
    r"(?:mpirun|mpiexec)(?:\.\w+)?|orterun|prterun|srun|jsrun|aprun|flux|torchrun"
    r"|env|numactl|taskset|nice|chrt|timeout|stdbuf"
)


def is_launcher(program: str) -> bool:
    """Whether a program, by name or path, takes the program to start among its arguments."""
    return bool(_LAUNCHER.fullmatch(program.rpartition("/")[2]))


def starts_another(program: str) -> bool:
    """Whether a program is a launcher, a shell or Python. --bin-dir does not bind these."""
    return is_launcher(program) or bool(_INTERPRETER.fullmatch(program.rpartition("/")[2]))
