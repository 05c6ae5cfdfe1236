"""Synthetic stand-ins for programs that need a GPU, which note their arguments, and ways to read results."""

import json
import sys
import textwrap
from pathlib import Path

from runner.workflow.parse import parse_log
from runner.workflow.placement import plan_commands
from runner.workflow.selection import Selection

from support import runner_json, write

# Our own runs of the real programs: on an H100, or with PoCL or OpenMP on a CPU.
CAPTURES = Path(__file__).parent / "captures"

_PRELUDE = f"""#!{sys.executable}
import json, os, sys, time
args = sys.argv[1:]
with open(os.path.join(os.path.dirname(__file__), "calls.jsonl"), "a") as calls:
    print(json.dumps(args), file=calls)
"""

# Prints what rocblas-bench does for gemm at 1,000 GFLOP/s in single precision and 500 in double.
ROCBLAS = """
if "--yaml" in args:
    import yaml
    cases = yaml.safe_load(sys.stdin)
    json.dump(cases, open(os.path.join(os.path.dirname(__file__), "last_batch.json"), "w"))
else:
    flag = dict(zip(args[::2], args[1::2]))
    kind = {"s": "f32_r", "d": "f64_r"}[flag["--precision"]]
    cases = [dict(a_type=kind, M=int(flag["-m"]), N=int(flag["-n"]), K=int(flag["-k"]))]
print("Query device success: there are 1 devices")
for case in cases:
    m, n, k, kind = case["M"], case["N"], case["K"], case["a_type"]
    if str(m) == os.environ.get("DIE_AT"):
        os.abort()
    if str(m) == os.environ.get("HANG_AT"):
        time.sleep(60)
    if "--yaml" in args and f"{m} {kind}" == os.environ.get("OMIT"):
        continue
    rate = 1000 if kind == "f32_r" else 500
    typed = "--log_datatype" in args and not os.environ.get("UNTYPED")
    print("function,a_type," * typed + "transA,transB,M,N,K,alpha,rocblas-Gflops,us")
    print(f"gemm,{kind}," * typed + f"N,N,{m},{n},{k},1, {rate}, {2 * m * n * k / rate / 1000}", flush=True)
"""

# Replays a real H100's output, test by test.
NVBANDWIDTH = f"""
listing = open("{CAPTURES}/nvbandwidth_list.txt").read()
if "--list" in args:
    sys.exit(print(listing))
banner, *tests = open("{CAPTURES}/nvbandwidth_h100.txt").read().replace("Waived: ", "").split("Running ")
print(banner)
for name in args[args.index("--testcase") + 1 :]:
    if name == os.environ.get("DIE_AT"):
        print(f"Running {{name}}.", flush=True)
        sys.exit("[CUDA_ERROR_OUT_OF_MEMORY] out of memory in expression cuMemAlloc")
    found = [test for test in tests if test.startswith(name + ".")]
    if found:
        print("Running " + found[0])
    else:
        print("Waived: " if f", {{name}}:" in listing else f"ERROR: Testcase {{name}} not found!")
"""


def install(name, source="", folder="bin"):
    path = write(f"{folder}/{name}", _PRELUDE + source)
    path.chmod(0o755)
    return path.absolute()


def calls(folder="bin"):
    path = Path(folder, "calls.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def config(**suites):
    return write("c.json", json.dumps({"suites": suites}))


def run(*arguments, **options):
    return runner_json("run", *arguments, **options)["results"]


def planned(*configs, **selection):
    """The command lines, for programs that need not be here."""
    return [each.line for each in plan_commands(Selection(list(map(str, configs)), **selection))]


def parsed(tool, log):
    """The results in a log: a path, bytes, or text to dedent. A mapping is a tool's definition."""
    if isinstance(tool, dict):
        tool = write("tool.json", json.dumps({"command": ["true"], **tool}))
    if not isinstance(log, Path):
        Path("saved.log").write_bytes(textwrap.dedent(log).encode() if isinstance(log, str) else log)
        log = Path("saved.log")
    return parse_log(str(tool), log).results


def figures(result):
    """A result's values, keyed by name and label values."""
    if isinstance(result, dict):
        return {" ".join([m["name"], *m["labels"].values()]): m["value"] for m in result["metrics"]}
    return {" ".join([m.name, *m.labels.values()]): m.value for m in result.metrics}
