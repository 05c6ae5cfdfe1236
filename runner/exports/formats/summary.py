"""A few lines for a log or a mail: the verdict, then what is wrong, then the rest."""

from runner.errors import cut_short, first_few
from runner.exports.digest import alarms, change_texts, configs_of, counts, red_lines
from runner.exports.fitness import fitness_lines
from runner.exports.text import change, printable
from runner.model import Run

_RED_LINES = 40
# With these, a green night and its progress messages stay within 15 lines.
_NOTES, _SUITES = 3, 5


def render(run: Run) -> str:
    verdict = f"FAILED ({', '.join(alarms(run))})" if run.exit_status else "Passed"
    lines = [f"{verdict}: {first_few(configs_of(run))} on {run.machine_name}"]
    lines += [f"  {line}" for line in cut_short(red_lines(run), _RED_LINES)]
    if check := run.check:
        if changes := change_texts(check.differences):
            lines.append(f"What changed: {first_few(changes, 10 if run.exit_status else 3, '; ')}")
        ranked = sorted(check.suites, key=lambda suite: suite.change_percent)
        if means := [f"{suite.config}/{suite.suite} {change(suite.change_percent)}" for suite in ranked]:
            lines.append(f"Suites' means: {first_few(means, _SUITES, '; ')}")
        lines += cut_short(check.notes, _NOTES)
    lines += [*fitness_lines(run)[-1:], f"Run {run.id}: {counts(run)}"]
    return "".join(f"{printable(line)}\n" for line in lines)
