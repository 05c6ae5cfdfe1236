"""JUnit XML, as Jenkins, GitLab and the GitHub reporters read it."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from runner.exports.digest import alarms, check_lines, failures, missing_lines, regression_text
from runner.exports.series import device_labels
from runner.exports.suites import remarks
from runner.exports.table import grouped
from runner.exports.text import figure, printable, printable_lines
from runner.model import FAILING, Result, Run


def _add(parent: Element, tag: str, text: str | None = None, **attributes: str) -> Element:
    element = SubElement(parent, tag, {key: printable(value) for key, value in attributes.items()})
    # Jenkins and GitLab take this mark as an order to publish the file that it names.
    element.text = text and printable_lines(text).replace("[[ATTACHMENT|", "[ [ATTACHMENT|")
    return element


def _add_case(suite: Element, result: Result, name: str) -> None:
    classname = f"{result.config}.{result.suite}"
    case = _add(suite, "testcase", classname=classname, name=name, time=f"{result.seconds:.3f}")
    reason = result.reason or ""
    categories = grouped((m.verdict.category, regression_text(m)) for m in result.metrics if m.verdict)
    failing = [text for category in FAILING for text in categories.get(category, ())]
    if result.status == "skipped":
        _add(case, "skipped", reason, message=reason)  # Jenkins shows the message, and GitLab the text
    elif result.status != "passed":
        # An error is a case that broke down; a failure is one that ran to a wrong or poor result.
        tag = "error" if result.status == "timeout" or result.log_tail else "failure"
        _add(case, tag, f"{reason}\n{result.log_tail or ''}".strip(), message=reason, type=result.status)
    elif failing:
        _add(case, "failure", "\n".join(failing), message=failing[0], type=str(result.outcome))
    figures = [f"{metric.title}: {figure(metric.value)} {metric.unit}" for metric in result.metrics]
    if lines := [*figures, *categories.get("known", ()), *remarks(result)]:
        _add(case, "system-out", "\n".join(map(printable, lines)))


def _count(element: Element) -> None:
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for name, tag in tags.items():
        element.set(name, str(sum(1 for _ in element.iter(tag))))
    element.set("time", f"{sum(float(case.attrib['time']) for case in element.iter('testcase')):.3f}")


def render(run: Run) -> str:
    root = Element("testsuites", name=printable(run.id))
    suites: dict[str, Element] = {}

    def suite(name: str) -> Element:
        if name not in suites:
            suites[name] = _add(root, "testsuite", name=name, hostname=run.host, timestamp=run.started[:19])
        return suites[name]

    devices = device_labels(run)
    for result in run.results:
        where = f" on {devices[result.device]}" if len(devices) > 1 else ""  # GitLab drops a repeated name
        _add_case(suite(f"{result.config}/{result.suite}"), result, result.id + where)
    # A run that is bad as a whole must not show as all green.
    if run.finished is None or not (run.passed or failures(run)) or (run.check and run.check.problems):
        case = _add(suite("runner"), "testcase", classname="runner", name="the run as a whole", time="0")
        _add(
            case, "error", "\n".join([*check_lines(run), *missing_lines(run)]), message=", ".join(alarms(run))
        )
    for element in (*suites.values(), root):
        _count(element)
    indent(root)
    document: bytes = tostring(root, "us-ascii")  # right whatever the encoding of standard output
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document.decode()}\n'
