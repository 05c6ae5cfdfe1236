"""Synthetic logs with invented figures, in the layouts that only the outside captures have otherwise."""

import json

_AMD_DEVICE = """\
Device ID 0 : Synthetic gfx942:sramecc+:xnack-
with 100.0 GB memory, max. SCLK 2000 MHz, max. MCLK 1000 MHz, compute capability 9.4
"""
_TYPES = "function,a_type,b_type,c_type,d_type,compute_type"

# A run from a YAML file, with --log_function_name and --log_datatype.
ROCBLAS_YAML = f"""\
Query device success: there are 1 devices
{"-" * 79}
{_AMD_DEVICE}
{_TYPES},N,incx,incy,algo,rocblas-Gflops,rocblas-GB/s,us
dot,{"f32_r," * 5}5000,1,1,0, 2.5, 10, 4
{_TYPES},N,incx,incy,algo,rocblas-Gflops,rocblas-GB/s,us
dot,{"f64_r," * 5}5000,1,1,0, 2, 16, 5
{_TYPES},N,alpha,incx,incy,rocblas-Gflops,rocblas-GB/s,us
axpy,{"f32_c," * 5}6000,(2: 0),1,1, 8, 24, 6
{_TYPES},transA,M,N,alpha,lda,incx,beta,incy,rocblas-Gflops,rocblas-GB/s,us
gemv,{"f32_r," * 5}T,100,200,1,100,1,0,1, 5, 10.15, 8
{_TYPES},M,N,alpha,lda,incx,incy,rocblas-Gflops,rocblas-GB/s,us
ger,{"f64_r," * 5}100,300,1,100,1,1, 6, 48.32, 10
{_TYPES},transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,rocblas-Gflops,us
gemm,{"f64_c," * 5}N,T,500,400,100,(1: 0),500,(1: 0),400,500, 8000, 20
"""

# gemm, gemm_ex, and gemm from an old build that prints ldb before beta.
ROCBLAS_COLUMNS = """\
transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,rocblas-Gflops,us
N,T,100,200,300,1,104,0,208,112, 1200, 10
transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,ldd,batch_count,rocblas-Gflops,us
N,T,100,200,300,1,104,0,208,112,112,1, 2400, 5
transA,transB,M,N,K,alpha,lda,ldb,beta,ldc,rocblas-Gflops,us
N,N,100,200,300,1,104,304,2,112,600,20
"""

_MATMUL = "transA,transB,grouped_gemm,batch_count,m,n,k,alpha,"
_MATMUL += "lda,stride_a,beta,ldb,stride_b,ldc,stride_c,ldd,stride_d"
HIPBLASLT_600 = f"""\
hipBLASLt version: 600
hipBLASLt git version: 0a1b2c3
{_AMD_DEVICE}
Is supported 1 / Total solutions: 1
[0]{_MATMUL},d_type,compute_type,activation_type,bias_vector,hipblaslt-Gflops,us
N,N,0,1,500,500,500,1,{"500,250000,0," + "500,250000," * 3}fp16_r,f32_r,none,0, 25000, 10
"""
HIPBLASLT_1500 = f"""\
hipBLASLt version: 1500
hipBLASLt git version: 4d5e6f70
{_AMD_DEVICE}
Is supported 1 / Total solutions: 1
[0]:{_MATMUL},a_type,b_type,c_type,d_type,compute_type,scaleA,scaleB,scaleC,scaleD,amaxD,activation_type,\
bias_vector,bias_type,aux_type,hipblaslt-Gflops,hipblaslt-GB/s,us
    N,N,0,1,4096,4096,4096,1,{"4096,16777216,0," + "4096,16777216," * 3}{"f16_r," * 4}f32_r,0,0,0,0,0,none,0,\
f16_r,f16_r,549756,375,250
"""


def old_nccl(op):
    """Returns a log with `error` columns and no `root`. `op` is "sum", "" (blank) or None (no column)."""
    heading, cell = ("", "") if op is None else ("   redop", f"{op:>8}")
    return f"""\
# nThread 1 nGpus 2 minBytes 1 maxBytes 4096 step: 64(factor) warmup iters: 5 iters: 20 validation: 0
# Using devices
#   Rank  0 Pid     41 on node1 device  0 [0x00] Synthetic
#   Rank  1 Pid     41 on node1 device  1 [0x00] Synthetic
#                                             out-of-place                       in-place
#       size         count    type{heading}     time   algbw   busbw  error     time   algbw   busbw  error
#        (B)    (elements){" " * (len(heading) + 13)}(us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)
node1:41:41 [0] NCCL INFO Launch mode Parallel
           0             0   float{cell}     9.10    0.00    0.00    N/A     9.20    0.00    0.00    N/A
           0             0   float{cell}     9.30    0.00    0.00    N/A     9.40    0.00    0.00    N/A
     4096000       1024000   float{cell}    100.0   40.96   20.48    N/A    128.0   32.00   16.00    N/A
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 6.08
"""


def _json_test(name, description, cell):
    figures = dict.fromkeys(("average", "max", "min", "sum"), cell)
    matrix = {"bandwidth_description": description, "bandwidth_matrix": [[str(cell)]]}
    return {"name": name, "status": "Passed"} | figures | matrix


_JSON_TESTS = [
    _json_test("host_to_device_memcpy_ce", "memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s) ", 21.5),
    {"name": "device_to_device_memcpy_read_ce", "status": "Waived"},
    _json_test("host_device_latency_sm", "memory latency SM CPU(row) <-> GPU(column) (ns)", 750.0),
]
NVBANDWIDTH_0_5_JSON = json.dumps(
    {"nvbandwidth": {"CUDA Runtime Version": 12000, "git_version": "", "testcases": _JSON_TESTS}}, indent="\t"
)

NVBANDWIDTH_0_6 = """\
nvbandwidth Version: v0.6
Device 0: Synthetic (00000000:01:00)

Running host_to_device_memcpy_ce.
memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)
           0         1         2
 0     10.00     20.00     30.00
 1     40.00     50.00     60.00

SUM host_to_device_memcpy_ce 210.00
"""

# Under MPI, with the launcher's lines first, and with row labels that are not padded.
NVBANDWIDTH_0_7_NODES = """\
[node1:00041] MCW rank 0 bound to socket 0[core 0[hwt 0]]: [B/.]
nvbandwidth Version: v0.7
Process 0 (node1): device 0: Synthetic (00000000:01:00)
Process 1 (node2): device 0: Synthetic (00000000:01:00)

Running multinode_device_to_device_memcpy_read_ce.
memcpy CE GPU(row) -> GPU(column) bandwidth (GB/s)
          0         1
0       N/A    300.25
1    310.50       N/A

SUM multinode_device_to_device_memcpy_read_ce 610.75
"""

NVBANDWIDTH_0_11 = """\
nvbandwidth Version: v0.11.0
CUDA Runtime Version: 13.0 (13000)

node1
Device 0: Synthetic (00000000:01:00)
Device 1: Synthetic (00000000:02:00)

Running device_to_host_memcpy_ce.
memcpy CE CPU(row) <- GPU(column) bandwidth (GB/s)
           0         1
 0     11.00     12.50

SUM device_to_host_memcpy_ce 23.50
COEFFICIENT_OF_VARIATION device_to_host_memcpy_ce 0.004200
"""


def clpeak_1(*mapped_rates):
    """Returns a log with one device, of the same name, for each rate of enqueueMapBuffer."""
    return "Platform: Synthetic\n" + "".join(
        f"""\
  Device: Twin
    Driver version  : 1.0 (Linux x64)
    Compute units   : 8
    Clock frequency : 1000 MHz

    Global memory bandwidth (GBPS)
      float   : 10{number}.50

    No half precision support! Skipped

    Double-precision compute (GFLOPS)
      double16 : 20{number}.25

    Integer compute Fast 24bit (GIOPS)
      int   : 30{number}.75

    Transfer bandwidth (GBPS)
      enqueueReadBuffer non-blocking  : 5.00
      enqueueMapBuffer(for read)      : {rate}
        memcpy from mapped ptr        : 7.00

    Kernel launch latency : 4.{number}0 us

"""
        for number, rate in enumerate(mapped_rates)
    )
