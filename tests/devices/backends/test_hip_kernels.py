"""Every kernel template compiles as HIP. This runs none."""

import os
import subprocess
from types import SimpleNamespace

import pytest

from runner.devices.backends.base import KernelBackend
from runner.errors import CaseSkipped
from runner.resources import TEMPLATES
from runner.workloads.memory.passes import BlockShape

from support import program, write

SHAPES = (BlockShape(256, 4), BlockShape(512, 1))


def passes(operation, element, layout="range", shapes=SHAPES):
    named = {"operation": operation, "element": element, "layout": layout, "shapes": shapes}
    return named | {"strided": element == "u64", "sink_words": 1024}


def vectors(function, transpose=None, double=False, complex=False):
    named = {"function": function, "transpose": transpose, "double": double, "complex": complex}
    # Wider chunks put float4 in a union, which ROCm 6 allows, but not Debian's ROCm 5.2.
    return named | {"width": 1, "line": 8, "threads": 256, "columns": (1, 4), "unroll": 2}


CONTEXTS = {
    "burn.j2": [{"real": "double", "records": 64}],
    "chase.j2": [{"node_bytes": 128}],
    "copies.j2": [{"warp": 64}],
    "fan.j2": [{"copies": 3}],
    "matrix.j2": [{}],
    "memtest.j2": [
        {"threads": 256, "unroll": 2, "modulus": 20, "line_vectors": 16, "records": 8, "max_counted": 99}
    ],
    "module.j2": [{"kernels": 2}],
    "passes.j2": [
        *(passes("read", "uint4", "laps"), passes("write", "uint4"), passes("copy", "u8", "slices")),
        *(passes("read", "u64", shapes=[None]), passes("triad", "double2"), passes("dot", "float4")),
    ],
    "relayout.j2": [{"size": 0, "unroll": 2}, {"size": 2, "tile": 64, "threads": 256}],
    "stream.j2": [{"real": "double", "largest": 1024}],  # with pattern.j2 and prelude.j2
    "vectors.j2": [
        *(vectors("axpy"), vectors("ger"), vectors("ger", double=True, complex=True)),
        *(vectors("gemv", "N", double=True), vectors("gemv", "C", complex=True), vectors("nrm2")),
    ],
}
TEMPLATE_NAMES = sorted(
    {path.name for path in (TEMPLATES / "kernels").iterdir()} - {"pattern.j2", "prelude.j2"}
)


def hipcc(*arguments):
    command = [program("hipcc"), "--genco", "--offload-arch=gfx90a", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"HIP_PLATFORM": "amd"})


@pytest.fixture(scope="session")
def header(tmp_path_factory):
    """Precompiles HIP's header, which would take most of each compilation."""
    source = write(tmp_path_factory.mktemp("hip") / "header.hip", "#include <hip/hip_runtime.h>\n")
    done = hipcc("-S", "-Xclang", "-emit-pch", source, "-o", source.with_suffix(".pch"))
    assert done.returncode == 0, done.stderr
    return source.with_suffix(".pch")


@pytest.mark.parametrize("template", TEMPLATE_NAMES)
def test_a_template_compiles_for_mi200(header, template):
    for context in CONTEXTS[template]:
        source = KernelBackend.render(SimpleNamespace(language="cuda"), template, **context)
        done = hipcc("-Xclang", "-include-pch", "-Xclang", header, write("kernels.hip", source), "-o", "k.co")
        assert done.returncode == 0, (context, done.stderr)


def test_a_grid_past_32_bits_is_skipped():
    backend = SimpleNamespace(device=SimpleNamespace(vendor="amd"))
    KernelBackend._check_grid(backend, 2**24 - 1, 256)
    with pytest.raises(CaseSkipped, match="below 16 GiB"):
        KernelBackend._check_grid(backend, 2**24, 256)
