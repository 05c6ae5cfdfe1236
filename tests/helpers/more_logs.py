"""Synthetic output of benchmark libraries and node checks, laid out as each program's source prints it."""

import json


def nvbench_state(elements, seconds=None, skipped=None):
    values = {"nv/cold/time/gpu/mean": seconds, "nv/cold/bw/global/bytes_per_second": 2.5e12, "tiles": 4}
    summaries = [
        {"tag": tag, "data": [{"name": "value", "type": "float64", "value": str(value)}]}
        for tag, value in values.items()
    ]
    return {
        **{"name": f"Device=0 Elements={elements}", "device": 0},
        "axis_values": [{"name": "Elements", "type": "int64", "value": str(elements)}],
        "summaries": None if skipped else summaries,
        **({"is_skipped": True, "skip_reason": skipped} if skipped else {"is_skipped": False}),
    }


NVBENCH_JSON = json.dumps(
    {
        "benchmarks": [
            {"name": "copy", "states": [nvbench_state(64, 1.5e-3), nvbench_state(8, skipped="too small")]},
            {"name": "sort", "states": [nvbench_state(64, skipped="Unexpected error: out of memory")]},
        ]
    },
    indent=2,
)
NVBENCH_MARKDOWN = """\
# Devices

## [0] `Synthetic`

# Log

```
Run:  [1/3] copy [Device=0 Elements=2^6]
Pass: Cold: 1.500000ms GPU, 1.510000ms CPU, 0.50s total GPU, 0.52s total wall, 334x
Run:  [2/3] copy [Device=0 Elements=2^3]
Skip: too small
Run:  [3/3] sort [Device=0 Elements=2^6]
Fail: Unexpected error: out of memory
```

# Benchmark Results

## copy

### [0] Synthetic

| Elements | Samples | CPU Time | Noise | GPU Time | Noise | GlobalMem BW | BWUtil |
|----------|---------|----------|-------|----------|-------|--------------|--------|
| 2^6 = 64 |    334x | 1.510 ms | 0.90% | 1.500 ms | 0.40% |   2.500 TB/s | 74.60% |

## sort

### [0] Synthetic

No data -- check log.
"""

CUTLASS = """\
       Arguments: --gemm_kind=universal --m=1000 --n=1000 --k=500
CSV Results:

Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,n,k,A,Bytes,Flops,Runtime,GB/s,GFLOPs
1,CUTLASS,gemm,small_tiles,passed,success,universal,1000,1000,500,f16:row,4000000,1000000000,0.02,186.265,50000
1,CUTLASS,gemm,large_tiles,passed,success,universal,1000,1000,500,f16:row,4000000,1000000000,0.01,372.529,100000
1,cuBLAS,gemm,large_tiles,not_verified,success,universal,1000,1000,500,f16:row,4000000,1000000000,0.008,465.66,125000
1,CUTLASS,gemm,aligned,not_supported,error_not_supported,universal,1000,1000,500,f16:row,4000000,1000000000,0,,
2,CUTLASS,gemm,small_tiles,passed,success,universal,2000,1000,500,f16:row,7000000,2000000000,0.04,162.981,50000
"""

DCGM_TABLE = """\
Successfully ran diagnostic for group.
+---------------------------+------------------------------------------------+
| Diagnostic                | Result                                         |
+===========================+================================================+
|-----  Metadata  ----------+------------------------------------------------|
| DCGM Version              | 4.2.3                                          |
|-----  Deployment  --------+------------------------------------------------|
| Inforom                   | Pass                                           |
+-----  Hardware  ----------+------------------------------------------------+
| memory                    | Pass                                           |
|                           | GPU0: Pass                                     |
|                           | GPU1: Pass                                     |
| Info                      | Fail-over was not needed                       |
| pulse_test                | Skip - All                                     |
+---------------------------+------------------------------------------------+
"""


def dcgm_json(status, root="DCGM Diagnostic"):
    warnings = {"warnings": [{"warning": "Too many ECC errors"}]} if status == "Fail" else {}
    tests = {
        "Deployment": {"name": "software", "results": [{"status": "Pass"}]},
        "Hardware": {"name": "memory", "results": [{"entity_id": 1, "status": status, **warnings}]},
    }
    categories = [{"category": category, "tests": [test]} for category, test in tests.items()]
    return json.dumps({root: {"test_categories": categories}}, indent="\t")


GPU_BURN = """\
GPU 0: Synthetic (UUID: GPU-0)
Burning for 10 seconds.
10.0%  proc'd: 80 (900 Gflop/s) - 0 (0 Gflop/s)   errors: 0 - 0   temps: 40 C - 40 C
50.0%  proc'd: 160 (50000 Gflop/s) - 80 (800 Gflop/s)   errors: 0 - 0   temps: 50 C - 50 C
90.0%  proc'd: 240 (48000 Gflop/s) - 160 (47000 Gflop/s)   errors: 0 - 0   temps: 60 C - 60 C
100.0%  proc'd: 320 (48000 Gflop/s) - 240 (47000 Gflop/s)   errors: 0 - 0   temps: 61 C - 61 C
done

Tested 2 GPUs:
\tGPU 0: OK
\tGPU 1: OK
"""

RVS = """\
[RESULT] [ 100.000001] Action name :stress
[RESULT] [ 100.000002] [stress] [GPU:: 4242] GFLOPS 90000
[RESULT] [ 101.000002] [stress] [GPU:: 4242] GFLOPS 98000 Target GFLOPS: 95000 met: TRUE
[RESULT] [ 102.000001] [power] [GPU:: 4242] pass: TRUE
[RESULT] [ 103.000001] [pcie] pcie-bandwidth [ 1/1] [CPU:: 0] [GPU:: 2 - 4242 - 0000:05:00.0] h2d::true \
d2h::false 55.250 GBps duration: 0.2 secs
[RESULT] [ 104.000001] [stream] [GPU:: 4242] Starting the Babel memory stress test
GPU Id      Function    MBytes/sec     Max MB/s       Min MB/s       Avg MB/s
4242        Triad       4000000.000    4000000.000    3900000.000    3950000.000
| Action Name                      | Module         | Result          |
| stream                           | BABEL          | PASS            |
"""

IB_WRITE_BW = """\
                    RDMA_Write BW Test
 Mtu             : 4096[B]
 #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]
 4096       5000             200.50             200.00 \t\t   6.103516
 65536      5000             0.00               392.00 \t\t   0.747681
---------------------------------------------------------------------------------------
"""

BY_TOOL = [
    *(("nvbench", NVBENCH_JSON), ("nvbench", NVBENCH_MARKDOWN), ("cutlass_profiler", CUTLASS)),
    *(("dcgmi-diag", DCGM_TABLE), ("dcgmi-diag", dcgm_json("Fail")), ("gpu-burn", GPU_BURN), ("rvs", RVS)),
    ("ib_write_bw", IB_WRITE_BW),
]
