"""Run configs on every node of a Slurm cluster, and name the nodes that stand out."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from runner.cli import options, output, run_flags
from runner.cli.actions import add_debug
from runner.cli.messages import say
from runner.cli.progress import Progress
from runner.errors import UsageError
from runner.exports import fleet as fleet_formats
from runner.fleet.folder import Fleet, find_fleet
from runner.fleet.slurm_options import SlurmOptions
from runner.judge.peers.records import Assessment, Rule
from runner.units import quantity
from runner.workflow import fleet as workflow
from runner.workflow import outliers


def _number(text: str, most: float, kind: Any = int | float) -> float:
    value = quantity(text)
    if not isinstance(value, kind) or not 0 < value <= most:
        wanted = "a whole number" if kind is int else "a number"
        raise ArgumentTypeError(f"expected {wanted}, above 0 and up to {most:,}, found {text!r:.40}")
    return value  # type: ignore[no-any-return]


def _percent(text: str) -> float:
    return _number(text.removesuffix("%"), most=99)


def _add_slurm_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("Slurm").add_argument
    duration, default = partial(options.duration, most_days=365), SlurmOptions()
    add("--partition", "-p", metavar="NAME", help="several with commas (default: Slurm's default)")
    add("--account", "-A", metavar="NAME")
    add("--sbatch", metavar="OPTIONS", action="append", help="more for sbatch, as in --sbatch=--qos=high")
    add("--shared", action="store_true", default=None, help="let other jobs share the nodes")
    count = partial(_number, most=10**6, kind=int)
    add(
        "--max-queued",
        metavar="N",
        type=count,
        help=f"jobs pending or running (default: {default.max_queued})",
    )
    add("--pending-timeout", metavar="TIME", type=duration, help="give up on a job not started (default: 1h)")
    add("--run-timeout", metavar="TIME", type=duration, help="give up on a job not finished (default: 1h)")
    add("--command", help="how a node starts runner (default: this Python, with -m runner)")
    add("--detach", action="store_true", help="print the fleet's id and return; collect it later")


def _add_rule(parser: ArgumentParser) -> None:
    add, rule = parser.add_argument_group("An outlier is behind by more than both").add_argument, Rule()
    percent = f"of its peers' median (default: {rule.tolerance_percent:g})"
    add("--tolerance", dest="tolerance_percent", metavar="PERCENT", type=_percent, help=percent)
    sigmas = f"of the spread among its peers (default: {rule.sigmas:g})"
    add("--sigmas", metavar="N", type=partial(_number, most=1000), help=sigmas)


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def action(
        function: Callable[[Namespace], int], fleet: bool = False, judges: bool = False
    ) -> ArgumentParser:
        about = function.__doc__
        sub = actions.add_parser(function.__name__.lstrip("_"), help=about, description=about)
        sub.set_defaults(action=function)
        add_debug(sub)
        options.add_results(sub)
        if fleet:
            sub.add_argument("fleet", metavar="FLEET", help="a fleet run's id, its folder, or latest")
        if judges:
            _add_rule(sub)
            output.add_format(sub, fleet_formats.NAMES)
        return sub

    run = action(_run, judges=True)
    options.add_selection(run)
    run.epilog = "Here --device is all by default."
    run.add_argument(
        "--nodes", "-w", metavar="HOSTS", help="as in gpu[01-16,20] (default: the whole partition)"
    )
    run.add_argument("--exclude", "-x", metavar="HOSTS", help="nodes to leave out")
    run.add_argument(
        "--all-pairs",
        action="store_true",
        help="run suites with `nodes: 2` on every pair, to find a bad link",
    )
    run_flags.add_labels(run)
    _add_slurm_options(run)

    collect = action(_collect, fleet=True, judges=True)
    collect.add_argument("--no-wait", action="store_true", help="judge the results that there are so far")

    resume = action(_resume, fleet=True, judges=True)
    resume.add_argument(
        "--again", metavar="HOSTS", help="also repeat these finished nodes, as after a repair"
    )
    _add_slurm_options(resume)

    action(_cancel, fleet=True)

    judge, limits = action(_judge, judges=True), action(_limits)
    for sub in (judge, limits):
        sub.add_argument(
            "sources", metavar="SOURCE", nargs="+", help="a fleet, run, JSON file or folder of them"
        )
    judge.add_argument("--nodes", metavar="HOSTS", help="the nodes that should have results")
    _add_rule(limits)
    limits.add_argument("--output", metavar="DIR", type=Path, help="write DIR/FAMILY.yaml (default: print)")

    action(_node, fleet=True).add_argument("node", metavar="NODE")
    group = action(_group, fleet=True)
    group.add_argument("name", metavar="GROUP")
    group.add_argument("size", metavar="NODES", type=int)


def execute(arguments: Namespace) -> int:
    status: int = arguments.action(arguments)
    return status


def _given(kind: Any, arguments: Namespace) -> dict[str, Any]:
    return {key: value for key in kind.__dataclass_fields__ if (value := getattr(arguments, key)) is not None}


def _publish(assessment: Assessment, outputs: output.Outputs) -> int:
    outputs.emit(partial(fleet_formats.render, assessment), partial(fleet_formats.markdown, assessment))
    return assessment.exit_status


def _conclude(fleet: Fleet, arguments: Namespace, outputs: output.Outputs) -> int:
    if not getattr(arguments, "detach", False):
        return _publish(outliers.judge_fleet(fleet, _given(Rule, arguments)), outputs)
    say(f"Detached. See the outcome with: runner fleet collect {fleet.folder}")
    output.write(fleet.id + "\n")
    return 0


def _outputs(arguments: Namespace) -> output.Outputs:
    if arguments.detach and arguments.format:
        raise UsageError("--detach prints only the fleet's id; give --format to `runner fleet collect`")
    return output.Outputs(arguments)


def _run(arguments: Namespace) -> int:
    """Submit a job for each node or pair of nodes, wait for them, and judge the results."""
    outputs = _outputs(arguments)
    fleet = workflow.prepare(
        options.selection_from(arguments),
        SlurmOptions(**_given(SlurmOptions, arguments)),
        arguments.results,
        say,
        arguments.nodes,
        arguments.exclude,
        arguments.all_pairs,
        rule=_given(Rule, arguments),
        labels=run_flags.labels_from(arguments),
    )
    workflow.start(fleet, say, arguments.detach)
    return _conclude(fleet, arguments, outputs)


def _collect(arguments: Namespace) -> int:
    """Wait for a detached fleet run, and judge it. Ctrl-C leaves its jobs running."""
    fleet, outputs = find_fleet(arguments.fleet, arguments.results), output.Outputs(arguments)
    workflow.collect(fleet, say, wait=not arguments.no_wait)
    return _conclude(fleet, arguments, outputs)


def _resume(arguments: Namespace) -> int:
    """Run the missing nodes, each from the case where it stopped."""
    fleet, outputs = find_fleet(arguments.fleet, arguments.results), _outputs(arguments)
    workflow.resume(fleet, _given(SlurmOptions, arguments), arguments.again, say, arguments.detach)
    return _conclude(fleet, arguments, outputs)


def _cancel(arguments: Namespace) -> int:
    """Cancel a fleet run's jobs. Finished cases are kept."""
    workflow.cancel(find_fleet(arguments.fleet, arguments.results), say)
    return 0


def _judge(arguments: Namespace) -> int:
    """Find the outliers in results from any nodes, or among one run's GPUs. Needs no Slurm."""
    outputs = output.Outputs(arguments)
    rule = _given(Rule, arguments)
    return _publish(outliers.judge(arguments.sources, arguments.results, rule, arguments.nodes), outputs)


def _limits(arguments: Namespace) -> int:
    """Write family files of `expect` limits from a healthy fleet."""
    from runner.exports.hostlist import fold
    from runner.fleet.limits import family_files, write_files

    assessment = outliers.judge(arguments.sources, arguments.results, _given(Rule, arguments))
    if slow := fold(outlier.node for outlier in assessment.outliers):
        say(f"The limits follow the median, so these outliers will breach them: {slow}")
    files = family_files(assessment, say)
    if arguments.output:
        for path in write_files(files, arguments.output):
            say(f"Wrote {path}")
    elif len(files) > 1:
        raise UsageError(f"there is a file for each of {', '.join(files)}; name their folder with --output")
    else:
        output.write(*files.values())
    return 0


def _node(arguments: Namespace) -> int:
    """Do one node's part of a fleet run. This is what each job runs."""
    with Progress() as progress:
        workflow.run_node(find_fleet(arguments.fleet, arguments.results), arguments.node, progress)
    return 0


def _group(arguments: Namespace) -> int:
    """Do one group's part of a fleet run. This is what each job of several nodes runs."""
    fleet = find_fleet(arguments.fleet, arguments.results)
    with Progress() as progress:
        workflow.run_group(fleet, arguments.name, arguments.size, progress)
    return 0
