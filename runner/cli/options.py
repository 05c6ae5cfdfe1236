"""Flags that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from runner.devices import backends
from runner.units import seconds_in

if TYPE_CHECKING:
    from runner.workflow.selection import Selection


def duration(text: str, most_days: int = 30) -> float:
    """Reads a flag's time, in seconds."""
    seconds = seconds_in(text)
    if not seconds or not 0 < seconds <= most_days * 86400:
        raise ArgumentTypeError(
            f"expected a time such as 90s, 20m or 1:30:00, up to {most_days} days; found {text!r:.40}"
        )
    return seconds


def percent(text: str) -> float:
    if not 0 <= (value := float(text.strip().removesuffix("%"))) < 100:
        raise ArgumentTypeError(f"expected a percentage from 0 to below 100, found {text}")
    return value


def add_configs(parser: ArgumentParser, required: bool = True) -> None:
    add = parser.add_argument
    add(
        "configs",
        metavar="CONFIG",
        nargs="+" if required else "*",
        help="a config file, or the name of a shipped config",
    )
    add("--family", help="a GPU family such as hopper or gfx942 (default: AMDGPU_FAMILIES, or detected)")
    add("--override", dest="overrides", metavar="FILE", action="append", help="apply an override file")
    add(
        "--set",
        dest="sets",
        metavar="KEY=VALUE",
        action="append",
        help="change one key of the config, as in suites.gemm.matrix.size=[512]",
    )


def add_selection(parser: ArgumentParser, required: bool = True) -> None:
    add_configs(parser, required)
    add = parser.add_argument
    add(
        "--filter",
        dest="filters",
        metavar="GLOB",
        action="append",
        help="keep only the cases whose id, suite or a key=value matches",
    )
    add(
        "--backend",
        type=str.lower,
        choices=backends.CHOICES,
        help="what drives the device (default: auto, the first that is installed)",
    )
    add("--device", help="the GPUs to use: indices, UUIDs or bus ids with commas, or all (default: 0)")
    add("--bin-dir", metavar="DIR", help="the folder that holds the programs to measure")
    add("--library", metavar="PATH", help="the BLAS shared library to measure, in place of the usual one")
    add(
        "--timing",
        type=str.lower,
        choices=["adaptive", "fixed"],
        help="sample until the rate settles, or time a set count (default: adaptive; rocblas-bench: fixed)",
    )


def selection_from(arguments: Namespace, base: "Selection | None" = None) -> "Selection":
    """Returns `base` with the flags that were given."""
    from dataclasses import replace

    from runner.workflow.selection import Selection

    flags = {key: getattr(arguments, key, None) for key in Selection.__dataclass_fields__}
    # An empty path, as from an unset shell variable, is passed on to be refused.
    empty = {key: "" for key in ("bin_dir", "library") if flags[key] == ""}
    return replace(base or Selection(()), **{key: value for key, value in flags.items() if value}, **empty)


def add_results(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--results",
        metavar="DIR",
        type=Path,
        default=Path("results"),
        help="the folder of stored runs (default: results)",
    )
