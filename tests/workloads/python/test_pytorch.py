"""PyTorch on the CPU. Each start of it takes seconds, so few workers are started."""

from importlib.util import find_spec

import pytest

from support import ROOT, missing, runner_json, write

BRIEF = ("--backend=cpu", "--set", "defaults.max_time=0.02")


@pytest.fixture(autouse=True)
def pytorch(monkeypatch):
    find_spec("torch") or missing("needs PyTorch")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # idle threads spin


def test_the_example_and_the_llm_config_pass():
    small = ("--set", "suites.matmul.matrix.size=64")
    results = runner_json("run", ROOT / "examples/kernels/pytorch.yaml", "llm", *BRIEF, *small)["results"]
    assert len({result["suite"] for result in results}) == 6
    assert all(each["status"] == "passed" and each["details"]["verification"]["entries"] for each in results)
    assert results[0]["software"]["version"].startswith("torch 2.")


def test_tensors_of_every_kind_are_spoilt_and_compared():
    write(
        "k.py",
        """
        from functools import cache
        import torch
        import runner

        def case(kind):
            torch.manual_seed(0)
            x = torch.randn(8, 64, requires_grad=True)
            bump = torch.zeros(8, 64).index_put((torch.tensor(3), torch.tensor(9)), torch.tensor(0.5))
            out = torch.empty(8, 64, dtype=torch.uint16)
            call, reference = {
                "graded": (lambda: x * 2, x.detach().numpy() * 2),
                "inference": (torch.inference_mode()(lambda: x.t() * 2), x.t() * 2),
                "to numpy": (lambda: x.detach().numpy() * 1, x.bfloat16()),
                "f8": (lambda: x.to(torch.float8_e4m3fn), x),
                "unsigned": (lambda: out.copy_(x > 0), x > 0),
                "complex": (lambda: torch.fft.fft(x), torch.fft.fft(x.double())),
                "named": (lambda: x.max(-1), (x.amax(-1), x.argmax(-1))),
                "broadcast": (lambda: x.sum().expand(4), x.sum().repeat(4)),
                "bad cached": (cache(lambda: x * 2), x * 2),
                "bad entry": (lambda: (x + bump).bfloat16(), x),
                "bad f8": (lambda: (0 * x).to(torch.float8_e5m2), x),
            }[kind]
            return runner.Work(call, reference)
        """,
    )
    kinds = (
        "graded, inference, to numpy, f8, unsigned, complex, named, broadcast, bad cached, bad entry, bad f8"
    )
    write("c.yaml", f"suites: {{s: {{python: k.py:case, matrix: {{kind: [{kinds}]}}}}}}")
    results = runner_json("run", "c.yaml", *BRIEF, status=1)["results"]
    reasons = {each["params"]["kind"]: each["reason"] for each in results if each["status"] != "passed"}
    assert list(reasons) == ["bad cached", "bad entry", "bad f8"], reasons
    assert "old result" in reasons["bad cached"] and reasons["bad entry"].startswith("output[3, 9] is")
    assert "entries are wrong" in reasons["bad f8"]
