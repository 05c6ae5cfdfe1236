"""`rev=` and `runner bisect`, on real git repositories."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from runner.workflow.ab.revisions import Builder, Repository

from support import program, runner, start_runner, wait_for, write

CONFIG = """
    suites:
      work:
        command: [bench, "{{ name }}"]
        matrix: {name: [steady, stepped]}
        metrics: {time: {unit: ms, better: lower, pattern: 'time (\\S+)'}}
"""
# The program prints its cost, with noise of its own, so that a busy machine cannot move the step.
SOURCE = """
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int main(int count, char **words) {
    printf("time %%f\\n", (strcmp(words[1], "stepped") ? 100 : %s) + getpid() * 7 %% 11 / 20.0);
}
"""
BROKEN = "a syntax error"


def git(*words):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    return subprocess.run(
        [program("git"), *identity, *words], check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture
def history(tmp_path, monkeypatch):
    """Returns a function that commits a program with each cost in turn, and gives the hashes."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write("mine.yaml", CONFIG)
    (tmp_path / "project").mkdir()
    monkeypatch.chdir("project")
    git("init", "--quiet")

    def commit(costs):
        for number, cost in enumerate(costs):
            write("bench.c", SOURCE % cost)
            git("add", ".")
            git("commit", "--allow-empty", "--message", f"Change {number}")
        return git("rev-list", "--reverse", "HEAD").split()

    return commit


def flags(first="true"):
    build = f"git rev-parse HEAD >> {Path('../builds').resolve()}; {first}; {program('cc')} bench.c -o bench"
    return "../mine.yaml", "--results", "../results", "--bin-dir", ".", "--build", build


def search(commits, first="true"):
    return "bisect", *flags(first), "--good", commits[0], "--bad", "HEAD"


def builds():
    return Counter(Path("../builds").read_text().split())


def checkout():
    files = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    return files, [git(*words.split()) for words in ("status", "worktree list", "for-each-ref", "reflog")]


def test_a_step_of_six_percent_is_found_among_24_commits_of_which_two_do_not_build(history):
    costs = [100] * 15 + [106] * 9
    costs[11] = costs[17] = BROKEN
    commits = history(costs)
    write("bench.c", "work in progress")
    before = checkout()
    done = runner(*search(commits), env={"GIT_INDEX_FILE": str(Path(".git/index").resolve())})  # as in a hook
    assert done.stdout == f"{commits[15]}\n"
    assert "does not build" in done.stderr and "It is slower than its parent" in done.stderr
    assert "Comparing 1 case(s)" in done.stderr
    assert set(builds().values()) == {1} and len(builds()) <= 11
    assert checkout() == before
    assert not list(Path("../cache/runner/builds").iterdir())


def test_skipped_commits_can_leave_several_candidates(history):
    commits = history([100, 100, BROKEN, "*(volatile int *)0", 106, 106])
    done = runner(*search(commits), status=1)
    assert not done.stdout and "leave 3 candidates" in done.stderr and "does not run" in done.stderr
    assert [commit for commit in commits if commit in done.stderr.partition("candidates")[2]] == commits[2:5]


def test_ends_that_do_not_differ_or_are_swapped_start_no_search(history):
    commits = history([100, 150, 100])
    assert "No case is found slower" in runner(*search(commits), status=1).stderr
    assert len(builds()) == 2
    assert "is an ancestor" in runner("bisect", *flags(), "--good", "HEAD", "--bad", "HEAD~", status=2).stderr
    assert "no such commit" in runner(*search(["absent"]), status=2).stderr


def test_a_loss_that_creeps_in_is_blamed_on_no_commit(history):
    done = runner(*search(history([100, 101.4, 102.8, 104.2])), status=1)
    assert not done.stdout and "not found slower than its parent" in done.stderr


def test_a_killed_search_goes_on_where_it_stopped(history):
    commits = history([100] * 5 + [106] * 3)
    log, stuck = (Path("..", name).resolve() for name in ("builds", "stuck"))
    words = search(commits, f"[ $(wc -l < {log}) != 4 ] || {{ touch {stuck}; sleep 60; }}")
    with start_runner(*words) as process:
        wait_for(stuck.exists)
        process.send_signal(signal.SIGKILL)
    done = runner(*words)
    assert done.stdout == f"{commits[5]}\n" and "after 1 commit(s)" in done.stderr
    assert [count for count in builds().values() if count > 1] == [2]  # the one that was cut off
    assert len(git("worktree", "list").splitlines()) == 1


def test_two_revisions_are_compared_in_worktrees(history):
    history([BROKEN, 100, 106])
    before = checkout()
    assert "stepped" in runner("ab", *flags(), "--a", "rev=HEAD~", "--b", "rev=HEAD", status=3).stdout
    assert "error" in runner("ab", *flags(), "--a", "rev=HEAD~2", "--b", "rev=HEAD", status=2).stderr
    assert checkout() == before


def test_a_config_in_the_repository_finds_each_revisions_own_files(history):
    write("perf/mine.yaml", CONFIG.replace("[bench,", "[../bench,"))
    history([100, 106])
    words = (
        "ab",
        "perf/mine.yaml",
        "--results",
        "../results",
        "--build",
        f"{program('cc')} bench.c -o bench",
    )
    runner(*words, "--a", "rev=HEAD~", "--b", "rev=HEAD", status=3)


def test_a_function_that_only_the_later_revision_has_is_new(history):
    history([100])
    write("kernels.py", "def work(): return lambda: None")
    write("mine.yaml", "suites: {work: {python: 'kernels.py:work'}}")
    history([100])
    words = ("ab", "mine.yaml", "--family", "cpu", "--results", "../results", "--a", "rev=HEAD~")
    assert "fails on A" in runner(*words, status=1).stdout


def test_a_build_that_leaves_its_commit_is_refused(history):
    commits = history([100, 106])
    assert "another commit" in runner(*search(commits, f"git checkout {commits[1]}"), status=2).stderr


def test_a_night_builds_its_commit_and_offers_the_search_for_its_regression(history, serve):
    commits, hook = history([100, 100, 130, 130]), serve("RUNNER_WEBHOOK_URL")
    build = f"git checkout next && {program('cc')} bench.c -o bench"
    night = ("nightly", *flags()[:-1], build, "--family", "cpu", "--format", "json")
    git("tag", "next", commits[0])
    assert json.loads(runner(*night).stdout)["run"]["labels"] == {"commit": commits[0]}
    git("tag", "--force", "next", commits[3])
    message = runner(*night, status=3).stderr
    (command,) = json.loads(hook.requests[-1].body)["bisect"]
    assert f"To find the commit: {command}\n" in message
    offered = shlex.split(command.partition(" && runner ")[2])
    assert runner(*offered, "--results", "../results").stdout == f"{commits[2]}\n"


def test_a_night_whose_build_fails_is_red_and_measures_nothing(history):
    history([BROKEN])
    assert "exited with status 1" in runner("nightly", *flags(), status=2).stderr
    run = json.loads(runner("show", "latest", "--results", "../results", "--format", "json").stdout)
    assert not run["results"] and "the build of" in run["run"]["check"]["problems"][0]


def test_a_revision_never_measures_the_checkout_in_its_place(history):
    write("perf.yaml", CONFIG.replace("[bench,", "[./bench,"))
    write("../outside.yaml", CONFIG.replace("[bench,", "[project/bench,"))
    write(
        "../unrelated.yaml",
        CONFIG.replace("[bench,", "[sh, -c, echo time 1,"),
    )
    history([100, 106])
    subprocess.run([program("cc"), "bench.c", "-o", "bench"], check=True)
    sides = ("--a", "rev=HEAD~", "--b", "rev=HEAD", "--filter", "work")
    done = runner("ab", "perf.yaml", *flags()[1:], *sides, status=3)  # --bin-dir does not bind ./bench
    assert "sha256" in done.stdout and "bench path" not in done.stdout
    assert "in your checkout" in runner("ab", "../outside.yaml", *flags()[1:], *sides, status=2).stderr
    shared = Path("../installed").resolve()
    install = f"mkdir -p {shared}; {program('cc')} bench.c -o {shared}/bench"
    words = ("ab", "../mine.yaml", "--results", "../results", "--bin-dir", shared, "--build", install)
    assert "--build overwrites" in runner(*words, *sides, status=2).stderr
    assert "no case uses" in runner("ab", "../unrelated.yaml", *flags()[1:], *sides, status=2).stderr


def test_each_revision_imports_its_own_package(history):
    write("pyproject.toml", "")
    write("../kernels.py", "import mine\ndef work(): return lambda: 1 / mine.DIVISOR")
    write("../python.yaml", "suites: {work: {python: 'kernels.py:work'}}")
    for divisor in (0, 1):
        write("src/mine.py", f"DIVISOR = {divisor}")
        history([100])
    words = ("ab", "../python.yaml", "--family", "cpu", "--results", "../results", "--b", "rev=HEAD~")
    installed = os.pathsep.join([str(Path("src").resolve()), *sys.path])
    assert "ZeroDivisionError" in runner(*words, env={"PYTHONPATH": installed}, status=1).stdout
    assert "ZeroDivisionError" in runner(*words, status=1).stdout


def test_the_worktrees_of_a_killed_comparison_are_removed_by_the_next(history):
    history([100, 106])
    stuck, sides = Path("../stuck").resolve(), ("--a", "rev=HEAD~", "--b", "rev=HEAD")
    with start_runner("ab", *flags(f"touch {stuck}; sleep 60"), *sides) as process:
        wait_for(stuck.exists)
        runner("ab", *flags("exit 1"), *sides, status=2)
        assert len(git("worktree", "list").splitlines()) == 2  # those of a running one stay
        process.send_signal(signal.SIGKILL)
    runner("ab", *flags("exit 1"), *sides, status=2)
    assert len(git("worktree", "list").splitlines()) == 1
    assert not list(Path("../cache/runner/builds").iterdir())


def test_a_mistyped_filter_costs_no_build(history):
    assert "matches no case" in runner(*search(history([100, 106])), "--filter", "wrok", status=2).stderr
    assert not Path("../builds").exists()


def test_a_worktree_whose_folder_is_already_gone_is_struck_from_gits_list(history, tmp_path):
    (commit,) = history([100])
    builder = Builder(Repository.here(), None, tmp_path / "builds", print)
    shutil.rmtree(builder.build(commit).worktree)  # as a kill in the middle of clearing leaves it
    builder.clear()
    assert len(git("worktree", "list").splitlines()) == 1
