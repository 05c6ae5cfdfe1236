"""The native programs that we know, and their options. Their adapters are in `runner.programs`."""

from collections.abc import Mapping
from typing import Any

from runner.spec.declare import Schema, Workload, choice, flag, integer, number, text
from runner.spec.precisions import PRECISIONS, precision_choice
from runner.spec.programs import NATIVE, check_program
from runner.spec.settings import SETTINGS as _COMMON

_FLAGS = {"flags": text("Further arguments, passed on as they are.")}
_DEVICE = {"device": integer("The program's own number for a device, in place of --device.", 0)}
_TRANSPOSES = [a + b for a in "NTC" for b in "NTC"]


def _tool(name: str, module: str, params: Mapping[str, Schema], **more: Any) -> Workload:
    implementation = (
        f"runner.workloads.{'blas.' + module + '_bench' if 'blas' in module else 'tools.' + module}:TOOL"
    )
    return Workload(
        name, "tool", params, (NATIVE,), check=check_program, implementation=implementation, **more
    )


def _off(description: str) -> Schema:
    return flag(description, default=False)


def _counts(timed: int | None = None, warmup: int | None = None) -> dict[str, Schema]:
    """These have no `default`, which would drop them from ids although a suite key can change them."""
    return {
        "iterations": integer(
            f"Timed launches (default: {timed or 'the program chooses'}).", maximum=2**31 - 1
        ),
        "cold_iterations": integer(
            f"Warm-up launches (default: {warmup or 'likewise'}).", 0, maximum=2**31 - 1
        ),
    }


def _rocblas_type(description: str) -> Schema:
    real = [p for p in PRECISIONS.values() if p.name != "tf32"]
    aliases = {word: p.letter or p.rocblas for p in real for word in (p.name, *p.spellings.split())}
    return choice(description, *dict.fromkeys(aliases.values()), "bf8_r", aliases=aliases)


_ROCBLAS = {
    "function": text("The routine, such as syrk.", pattern=r"^[a-z0-9_]+$"),
    "precision": _rocblas_type("The operands' type."),
    **{f"{key}_type": _rocblas_type("One type of an _ex function.") for key in (*"abcd", "compute")},
    "size": integer("Sets m, n, k and the leading dimensions."),
    **{key: integer("A dimension.") for key in ("m", "n", "k", "lda", "ldb", "ldc", "ldd", "batch_count")},
    **{key: number("A scalar of the routine.") for key in ("alpha", "beta")},
    **{f"transpose{x}": choice(f"Whether {x} is transposed.", *"NTC") for x in "AB"},
    "initialization": _COMMON["initialization"],
    "calls": integer("How often an application makes this call; weights the case.", **{"x-label": True}),
    **_counts(1000, 1000),
    **_FLAGS,
}
_HIPBLASLT = {
    "size": integer("Sets m, n and k."),
    **{key: integer("A dimension of the product.") for key in "mnk"},
    **{f"ld{key}": integer("A leading dimension; by default the matrix's rows.") for key in "abcd"},
    "batch_count": integer("Products in one call.", default=1),
    "transpose": choice("Whether A, then B, is transposed.", *_TRANSPOSES),
    "precision": choice(
        "The operands' type.",
        *("f16_r", "bf16_r", "f32_r", "f64_r", "i8_r", "f8_r", "bf8_r", "f8_fnuz_r", "bf8_fnuz_r"),
        aliases={
            word: PRECISIONS[name].rocblas
            for name in ("f16", "bf16", "f32", "f64", "i8", "f8")
            for word in (name, *PRECISIONS[name].spellings.split())
        },
    ),
    "compute_type": text("The type of the sums, as the program spells it (default: f32_r where it can be)."),
    "initialization": _COMMON["initialization"],
    "activation_type": text("A function applied to the result, such as relu or gelu.", default="none"),
    "alpha": number("Scales the product.", default=1, **{"not": {"const": 0}}),
    "beta": number("Scales C.", default=0),
    "verify": flag("Compare the result with the CPU's.", default=True),
    **_counts(1000, 1000),
    **_FLAGS,
}
_TRANSFORMS = ("complex_forward", "complex_inverse", "real_forward", "real_inverse")  # rocfft-bench's 0 to 3
_ROCFFT = {
    "length": text(
        "One to three lengths, such as 4096 or 256x256x256.", pattern=r"^[1-9]\d*(x[1-9]\d*){0,2}$"
    ),
    "transform": choice(
        "The kind of transform.",
        *_TRANSFORMS,
        aliases={str(index): name for index, name in enumerate(_TRANSFORMS)},
        default=_TRANSFORMS[0],
    ),
    "precision": {**precision_choice("The data's type.", "f16", "f32", "f64"), "default": "f32"},
    "out_of_place": _off("Write to a second buffer."),
    "batch": integer("Transforms in one call.", default=10),
    "trials": integer("Timed calls, of which the median is kept.", default=20),
    **_FLAGS,
}
_NCCL = {
    "collective": text("The test, such as all_reduce or alltoall.", pattern=r"^[a-z0-9_]+$"),
    "datatype": text("The elements' type, such as float, half or int8.", default="float"),
    "op": choice("The reduction.", "sum", "prod", "min", "max", "avg", "mulsum", "all", default="sum"),
    "min_bytes": integer("The first message size.", default=2**30),
    "max_bytes": integer("The last message size; by default the first."),
    "step_factor": integer("Multiplies the size from one row to the next.", 2, default=2),
    "gpus": {"description": "GPUs for each thread, or all.", "anyOf": [integer(""), {"enum": ["all"]}]},
    "threads": integer("Threads in each process."),
    "check": flag("Verify the results, as the program does unless told."),
    **_counts(),
    **_FLAGS,
}
_NVBANDWIDTH = {
    # Not by index, which shifts from one version to the next.
    "testcase": text("A test's name, or a pattern such as host_to_*.", pattern=r"^[A-Za-z*?][\w*?]*$"),
    "buffer_mib": integer("The buffer's size in MiB (the program's default: 512 since 0.7).", maximum=2**20),
    "samples": integer("Samples of each cell."),
    "loop_count": integer("Copies in each sample."),
    "use_mean": _off("Keep the samples' mean, not their median."),
    "skip_verification": _off("Do not check what was copied."),
    "disable_affinity": _off("Do not bind the thread near each GPU."),
    "numa_node": integer("Bind the thread and its memory to this node, through numactl.", 0),
    "huge_pages": _off("Put host buffers on huge pages (0.9 and later)."),
    "target_pairs": integer("Sample this many pairs in multi-node tests (0.9 and later)."),
    "pair": text("Two GPUs' UUIDs, to measure only between them (0.11).", pattern=r"^\S+ +\S+$"),
    "verbose": _off("Log every sample."),
    "json": _off("Have it print JSON, which has more digits but nothing until the end."),
    **_FLAGS,
}
_ZE_GROUPS = "global_bw hp_compute sp_compute dp_compute int_compute transfer_bw kernel_lat"
_ZE_PEAK = {
    "test": choice("The group of tests.", "all", *_ZE_GROUPS.split(), default="all"),
    "driver": integer("The Level Zero driver's number.", 0),
    **_DEVICE,
    "sub_device": integer("Measure only this tile of the device.", 0),
    "explicit_scaling": _off("Spread the work over the tiles."),
    "engine_group": integer("The command queue group.", 0),
    "engine_index": integer("The queue within that group.", 0),
    **_counts(),
    **_FLAGS,
}
_GIB = r"(\d+\.?\d*|\.\d+)"
_O2 = {
    "type": choice(
        "The element type; char, int and ulong are for builds before October 2024.",
        *("int8_t", "int32_t", "uint64_t", "int4", "char", "int", "ulong"),
    ),
    "test": choice("The access; r is for random.", "read", "write", "copy", "rread", "rwrite", "rcopy"),
    "mode": choice(
        "How chunks are run.",
        *("seq", "con", "dis"),
        aliases={"sequential": "seq", "concurrent": "con", "distributed": "dis"},
    ),
    "pool": choice(
        "Blocks in a kernel: one, a share of the multiprocessors, all of them, or `blocks`.",
        *("sb", "mb", "ab", "cb"),
        aliases={"single": "sb", "multiple": "mb", "all": "ab", "manual": "cb"},
    ),
    "chunks": text(
        "Ranges as start:size in GiB, such as '0:1 2:1'.", pattern=rf"^{_GIB}:{_GIB}( +{_GIB}:{_GIB})*$"
    ),
    "chunk_gib": number("Without chunks, cut all memory into pieces of this size.", exclusiveMinimum=0),
    "memory_fraction": number("The share of free memory to take.", exclusiveMinimum=0, maximum=1),
    "blocks": integer("Blocks in a kernel, for pool cb.", maximum=2**31 - 1),
    "threads": integer("Threads in a block.", maximum=1024),
    "thread_fraction": number("The share of those threads to use.", exclusiveMinimum=0, maximum=1),
    "launches": integer("Timed launches in a run."),
    "runs": integer("Runs, of which the median is kept."),
    "streams": integer("Streams, for mode con."),
    "prime": integer(
        "The stride of the random tests. With 2 they would touch half the data.", 3, maximum=2**31 - 1
    ),
    "inspect": _off("Log the chunks' addresses."),
    "raw": flag("Read six digits, not three; mode con then has no totals.", default=True),
    **_DEVICE,
    **_FLAGS,
}
_CLPEAK_TESTS = (
    "global_bandwidth compute_hp compute_sp compute_dp compute_integer compute_intfast "
    "transfer_bandwidth kernel_latency"
)
_CLPEAK = {
    "test": choice("The test.", "all", *_CLPEAK_TESTS.split(), default="all"),
    "platform": integer("The OpenCL platform's number.", 0),
    **_DEVICE,
    "event_timer": _off("Time with OpenCL's events."),
    "version": choice("clpeak's major version, as 2 renamed its flags.", 1, 2, default=1),
    **_FLAGS,
}
_BABELSTREAM = {
    "model": text("The build, such as cuda for cuda-stream; by default the GPU's own.", pattern=r"^[\w.-]+$"),
    "elements": integer("The length of each array."),
    "precision": {**precision_choice("The elements' type.", "f32", "f64"), "default": "f64"},
    "iterations": _counts()["iterations"],
    **_DEVICE,
    **_FLAGS,
}

WORKLOADS = [
    _tool(
        "rocblas-bench",
        "rocblas",
        _ROCBLAS,
        defaults={"precision": "s"},
        other_params={"type": ["string", "number", "boolean"]},
    ),
    _tool("hipblaslt-bench", "hipblaslt", _HIPBLASLT, defaults={"precision": "f16_r", "transpose": "NN"}),
    _tool("rocfft-bench", "rocfft", _ROCFFT),
    *(
        _tool(name, "nccl", _NCCL, defaults={"collective": "all_reduce"}, scope="node")
        for name in ("nccl-tests", "rccl-tests")
    ),
    _tool("nvbandwidth", "nvbandwidth", _NVBANDWIDTH, defaults={"testcase": "*"}, scope="node"),
    _tool("ze_peak", "ze_peak", _ZE_PEAK, scope="link"),
    _tool(
        "o2-gpu-memory-benchmark",
        "o2",
        _O2,
        defaults={"type": "int4", "test": "read", "mode": "seq", "pool": "ab"},
    ),
    _tool("hipPerfModuleLoad", "hip_module_load", {}),
    _tool("clpeak", "clpeak", _CLPEAK, scope="link"),
    _tool("babelstream", "babelstream", _BABELSTREAM),
]
