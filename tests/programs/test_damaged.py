"""However a log is damaged, reading it ends in sound figures or in a reason."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import logs as synthetic
from helpers import more_logs
from helpers.standins import CAPTURES, parsed

RATE = {"gflops": {"better": "higher"}}
MATRIX = {"name": "a", "status": "Passed", "sum": 3, "bandwidth_matrix": [["1", "2"]]}
LOGS = [
    ("rocblas-bench", "transA,M,rocblas-Gflops,us,norm_error_1\nN,8, 12.5, 3,0\n"),
    ("hipblaslt-bench", "[0]:m,hipblaslt-Gflops,us\n    8,12.5,3\n" * 2),
    ("rocfft-bench", synthetic.ROCFFT),
    ("nccl-tests", synthetic.NCCL),
    ("nvbandwidth", synthetic.NVBANDWIDTH_PEERS),
    ("nvbandwidth", json.dumps({"nvbandwidth": {"testcases": [MATRIX]}}, indent=1)),
    ("ze_peak", synthetic.ZE_PEAK),
    ("hipPerfModuleLoad", synthetic.MODULE_LOAD),
    ("clpeak", synthetic.CLPEAK_2),
    ("o2-gpu-memory-benchmark", (CAPTURES / "o2_modes.txt").read_text()[:1500]),
    ("babelstream", (CAPTURES / "babelstream_omp.csv").read_text()),
    *more_logs.BY_TOOL,
    *(("google-benchmark", path.read_text()) for path in sorted(CAPTURES.glob("google_*"))),
    ("clpeak", (CAPTURES.parents[1] / "programs/logs/clpeak-xml.txt").read_text()),
    ({"metrics": RATE}, "kernel,gflops\ncopy,12.5\ndot,3\n"),
    ({"metrics": RATE, "parse": "json"}, '[{"gflops": 12.5},\n{"gflops": 3}]'),
    ({"metrics": RATE, "pattern": r"(?P<gflops>\S+) GFLOPS"}, "12.5 GFLOPS\n3 GFLOPS\n"),
]
DAMAGE = ["", "inf", "-nan(ind)", "1e308", "9" * 5000, "N/A", "null", *'\n\r\0²٣",;\t :[]{}']
EDITS = st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 3, 40]), st.sampled_from(DAMAGE))


@pytest.mark.parametrize(("tool", "text"), LOGS, ids=range(len(LOGS)))
@given(edits=st.lists(EDITS, min_size=1, max_size=3))
def test_a_damaged_log(tool, text, edits):
    for where, length, damage in edits:
        start = int(where * len(text))
        text = text[:start] + damage + text[start + length :]
    for result in parsed(tool, text.encode()):
        assert result.metrics if result.status == "passed" else 0 < len(result.reason) <= 1000
        assert all(math.isfinite(metric.value) for metric in result.metrics)
        assert len({metric.title for metric in result.metrics}) == len(result.metrics)
