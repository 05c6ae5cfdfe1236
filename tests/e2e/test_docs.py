"""Runs the manual. A YAML or Python block that opens with `# NAME` is a file; `$ runner` lines are run."""

import re
import shlex

import pytest

from support import ROOT, runner, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = [page.name for page in PAGES[1:] if re.search(r"^\$ runner ", page.read_text(), re.MULTILINE)]


@pytest.mark.parametrize("page", RUNNABLE)
def test_examples(page):
    commands = 0
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL):
        if kind in ("yaml", "python") and (name := re.match(r"# (\S+)\n", block)):
            write(name[1], block)
        for command, shown in re.findall(r"^\$ runner (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
            assert shown in runner(*shlex.split(command)).stdout
            commands += 1
    assert commands


def anchors(page):
    """Returns the anchor that GitHub gives each heading."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_index_leads_to_every_page():
    linked = re.findall(r"\]\(([^)#]+)", (ROOT / "docs/index.md").read_text())
    assert {page.name for page in PAGES[1:]} - {"index.md", *linked} == set()
