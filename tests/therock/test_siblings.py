"""Synthetic configs in the formats of TheRock's hipblaslt.json, rocfft.json and rccl.json."""

import re

from helpers.standins import planned
from helpers.therock import config
from support import without_gpu


def test_hipblaslt():
    plain, *transposed = planned(config("hipblaslt"))
    assert plain == (
        "hipblaslt-bench -v -m 96 -n 24 -k 56 --transA N --transB N --alpha 1 --beta 0 --lda 96 "
        "--stride_a 5376 --ldb 56 --stride_b 1344 --ldc 96 --stride_c 2304 --ldd 96 --stride_d 2304 "
        "--precision f16_r --compute_type f32_r --activation_type none --batch_count 4 "
        "--iters 1000 --cold_iters 1000"
    )
    # Under NT, ldb is the larger of N and K.
    assert [re.search(r"--transB (\w).*--ldb (\d+)", line).groups() for line in transposed] == [
        ("T", "48")
    ] * 2


def test_rocfft_adds_a_familys_lines_to_the_generic_ones():
    generic = planned(config("rocfft"), family="gfx1151", backend="native")
    assert generic == [
        "rocfft-bench --length 512 -b 10 -N 20",
        "rocfft-bench --length 20 30 40 -t 3 -o -b 10 -N 20",
        "rocfft-bench --length 90 -b 256 -N 20",
    ]
    added = "rocfft-bench --length 48 12 -o --double -b 10 -N 20"
    assert planned(config("rocfft"), family="gfx942", backend="native") == [*generic, added]


@without_gpu
def test_rccl(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert planned(config("rccl"), family="gfx942") == [
        f"env HSA_FORCE_FINE_GRAIN_PCIE=1 mpirun --np 1 {name}_perf --minbytes 2097152 --maxbytes 8388608 "
        "--stepfactor 4 --ngpus 1 --op max --datatype half --iters 30 --warmup_iters 3"
        for name in ("reduce", "gather")
    ]
