"""`command` suites, from the config to the results, through real processes."""

import re
import shlex
from pathlib import Path

import pytest

from runner.errors import UsageError
from runner.execute.launch import showing_only
from runner.model import Device
from runner.programs.templates import render_words

from helpers.standins import calls, config, figures, install, planned, run
from support import ROOT, program, runner, write

RATE = {"gflops": {"unit": "GFLOP/s", "better": "higher"}}


def shell(script, **keys):
    return {"command": ["sh", "-c", script], "metrics": RATE, **keys}


def test_the_manuals_csv_tool():
    page = (ROOT / "docs/tools.md").read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    output = next(text for kind, text in blocks if kind == "text")
    for text in (text for kind, text in blocks if kind == "yaml"):
        write(text.split()[1], text)
    assert len(Path("saxpy.yaml").read_text().splitlines()) <= 11
    install("saxpy-bench", f"print({output!r})", folder=".")
    results = run("saxpy.yaml")
    assert calls(".") == [["--size", "1024", "--csv"], ["--size", "4096", "--csv"]]
    assert [result["id"] for result in results] == ["saxpy/sweep/n=1024", "saxpy/sweep/n=4096"]
    assert figures(results[0]) == {
        "gflops plain": 812.5,
        "ms plain": 0.42,
        "gflops fused": 1190,
        "ms fused": 0.29,
    }


def test_arguments_stay_text_and_reach_the_program_with_its_launcher_folder_and_environment():
    install("bench", "print('gflops', os.environ['RATE'], os.getcwd(), os.nice(0), sep='\\n')", "suite/bin")
    Path("suite/work").mkdir()
    awkward = "a b; $(touch x) '{{ 7*7 }}'"
    write(
        "suite/c.yaml",
        f"""
        suites:
          s:
            command: [bin/bench, "{{{{ text }}}}", 1.10, "{{% if on %}}--fast{{% endif %}}", "{{{{ n*2 }}}}"]
            launcher: [nice, -n, 19]
            env: {{RATE: "{{{{ n }}}}.5"}}
            cwd: work
            matrix: {{text: "{awkward}", on: [true, false], n: 4}}
            metrics: {{gflops: {{better: higher}}}}
            require: [/suite/work$]
        """,
    )
    results = run("suite/c.yaml")
    assert calls("suite/bin") == [[awkward, "1.10", "--fast", "8"], [awkward, "1.10", "8"]]
    assert [metric["value"] for metric in results[0]["metrics"]] == [4.5, 19]
    assert shlex.split(results[1]["details"]["command"])[-3:] == [awkward, "1.10", "8"]


def test_a_definition_is_reused_from_its_own_folder():
    install("bench", "print('gflops', args[0], sep='\\n')", "tools")
    write(
        "tools/t.yaml", "{command: [./bench, '{{ n }}'], metrics: {gflops: {better: higher}}, matrix: {n: 1}}"
    )
    suites = {"plain": {"tool": "tools/t.yaml"}, "large": {"tool": "tools/t.yaml", "matrix": {"n": 9}}}
    assert [figures(result) for result in run(config(**suites))] == [{"gflops": 1}, {"gflops": 9}]


def test_repeats_give_the_median_and_its_spread():
    counting = "echo >> n; printf 'gflops\\n%d\\n' $(( $(wc -l < n) * $(wc -l < n) ))"
    third_fails = "echo >> m; test $(wc -l < m) -lt 3 && printf 'gflops\\n5\\n'"
    good, bad = run(config(a=shell(counting, repeats=3), b=shell(third_fails, repeats=5)), status=1)
    low, high = good["metrics"][0]["interval"]
    assert low < figures(good)["gflops"] == 4 < high
    assert good["details"]["repeats"]["gflops"]["values"] == [1, 4, 9]
    assert (bad["reason"], figures(bad)) == ("repeat 3 of 5: the program exited with status 1", {"gflops": 5})


def test_a_command_without_metrics_is_timed():
    (result,) = run(config(s={"command": ["sleep", "0.05"]}))
    (metric,) = result["metrics"]
    assert (metric["name"], metric["unit"]) == ("time", "us") and metric["value"] >= 50_000


def test_each_failure_has_its_reason_its_log_and_what_was_finished():
    rows = "printf 'n,gflops\\n1,12.5\\n"
    suites = {
        "status": shell(f"{rows}'; echo out of memory >&2; exit 3"),
        "signal": shell(f"{rows}2,13'; kill -SEGV $$"),
        "message": shell(f"{rows}'; echo MISMATCH >&2", fail_on=["MISMATCH"]),
        "hang": shell(f"{rows}'; sleep 60", timeout=2),
        "silent": shell("echo hello"),
        "after": shell(f"{rows}'"),
    }
    status, signal, message, hang, silent, after = run(config(**suites), status=1)
    assert status["reason"] == "the program exited with status 3" and "out of memory" in status["log_tail"]
    assert signal["reason"] == "the program was killed by signal 11 (Segmentation fault)"
    assert message["reason"] == "the program said: MISMATCH"
    assert (hang["status"], hang["reason"]) == ("timeout", "no result within 2 s")
    for result in (status, signal, message, hang, after):  # the 13 may have been the start of 1300
        assert figures(result) == {"gflops": 12.5}
    assert "no row" in silent["reason"] and silent["log_tail"] == "hello\n"
    assert next(Path("results").glob(f"*/{silent['log']}")).read_text() == "hello\n"
    assert after["status"] == "passed"


def test_stderr_does_not_cut_into_a_figure():
    script = "printf 'gflops\\n12'; sleep 0.1; echo warning >&2; sleep 0.1; echo 34"
    assert figures(*run(config(s=shell(script)))) == {"gflops": 1234}


def test_programs_do_not_see_upload_keys():
    (result,) = run(config(s=shell("printf 'gflops\\n%s\\n' ${API_KEY:-1}")), env={"API_KEY": "7"})
    assert figures(result) == {"gflops": 1}


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        ({"command": ["absent-bench"]}, "not in --bin-dir, THEROCK_BIN_DIR, ROCM_PATH/bin or PATH"),
        ({"command": ["./c.json"]}, "is not executable"),
        ({"command": ["echo a"]}, "no shell reads it"),
        ({"command": ["true"], "launcher": ["absent-mpirun"]}, "cannot run absent-mpirun"),
        ({"command": ["true"], "cwd": "absent"}, "is not a folder"),
        ({"tool": "rocfft-bench", "matrix": {"length": 8}}, "cannot run rocfft-bench"),
    ],
)
def test_what_is_missing_is_found_before_anything_runs(suite, message):
    first = {"command": [program("touch"), "ran"]}
    assert message in runner("run", config(first=first, second=suite), status=2).stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": ["x", "{{ sise }}"], "matrix": {"size": 1}}, "did you mean 'size'"),
        ({"metrics": {"gflops": {"unit": "x"}}}, "needs 'better'"),
        ({"parse": "csv"}, "'parse' needs 'metrics'"),
        ({"metrics": RATE, "parse": "cvs"}, "did you mean 'csv'"),
        ({"metrics": RATE, "pattern": "(?P<rate>.)"}, "no pattern gives 'gflops'"),
        ({"metrics": RATE, "pattern": "(?P<gflops>.{99999999999})"}, "more than the limit"),
        ({"metrics": RATE, "labels": ["gflops"]}, "used twice"),
        ({"fail_on": ["("]}, "missing"),
        ({"fail_on": ["error|"]}, "matches every line"),
        ({"command": ["x"] * 1001}, "maxItems"),
    ],
)
def test_mistakes_in_a_suite(keys, message):
    with pytest.raises(UsageError, match=message):
        planned(config(s={"command": ["x"], **keys}))


def test_templates():
    words = ["{{ 2 ** n }}", "{{ '%03d' | format(n) }}", "{{ t[0] | lower }}", "{{ on }}", "${#list}", ""]
    optional = ["{{ '-v' if off }}", "{{ absent | default('') }}"]
    params = {"n": 4, "t": "NT", "on": True, "off": False}
    assert render_words([*words, *optional], params) == ["16", "004", "n", "true", "${#list}", "", ""]


@pytest.mark.parametrize(
    "text",
    [
        "{{ n.__class__ }}",
        "{{ n['__class__'] }}",
        "{{ range(9) }}",
        "{% for a in 'abc' %}{% endfor %}",
        "{% include 'x' %}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 'a' * 10 ** 10 }}",
        "{{ '%999999999d' % n }}",
        "{{ '%999999999d' | format(n) }}",
        "{{ n | round(-999999999) }}",
        "{{ 'aa' | center(999999999) }}",
        "{{ 'aaaaaaaa'" + " | replace('a', 'aaaaaaaa')" * 20 + " }}",
        "{{ long ~ long ~ long }}",
        "{{ n }}" * 201,
        "{{ " + "(" * 5000 + ")" * 5000 + " }}",
        "{{ n }}" + " " * 20_000,
        "{{ n / 0 }}",
        "{{ n",
    ],
    ids=lambda text: text[:30],
)
def test_templates_cannot_reach_out_or_grow(text):
    with pytest.raises(ValueError, match="template"):
        render_words([text], {"n": 1, "long": "x" * 8000})


def test_a_program_is_shown_only_its_gpu():
    def gpu(vendor, index):
        return Device(f"GPU-{index}", index, vendor, "", ())

    assert showing_only([gpu("nvidia", 1)], {}) == {"CUDA_VISIBLE_DEVICES": "GPU-1"}
    amd = showing_only([gpu("amd", 1)], {"ROCR_VISIBLE_DEVICES": "4,5,6", "HIP_VISIBLE_DEVICES": "0,2"})
    assert amd == {"ROCR_VISIBLE_DEVICES": "6", "HIP_VISIBLE_DEVICES": "0", "CUDA_VISIBLE_DEVICES": "0"}
    intel = showing_only([gpu("intel", 1)], {"ZE_AFFINITY_MASK": "2,3"})
    assert (intel["ZE_AFFINITY_MASK"], intel["ZE_FLAT_DEVICE_HIERARCHY"]) == ("3", "COMPOSITE")
