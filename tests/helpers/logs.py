"""Synthetic output, laid out as each program's source prints it, where we have no capture."""

ZE_PEAK = """\
Device :
 * name : Intel(R) Data Center GPU Max 1100
 * vendorId : 8086
 * coreClockRate : 1550
Async copy engine detected with ordinal 1, enabling blitter benchmark
Global memory bandwidth (GB/s)
float : 801.5 GB/s
float16 : 1.02345e+03 GB/s
<<<<<<<<<<<<<<<<<<<<<<<<<<<<
Half Precision Compute (GFLOPS)
half : 40100.2 GFLOPS
<<<<<<<<<<<<<<<<<<<<<<<<<<<<
Single Precision Compute (GFLOPS)
float4 : 22001 GFLOPS
<<<<<<<<<<<<<<<<<<<<<<<<<<<<
dp_compute test skipping for missing support: Device Module Properties not reporting FP64
Integer Compute (GFLOPS)
int2 : 5200.75 GFLOPS
<<<<<<<<<<<<<<<<<<<<<<<<<<<<
Transfer Bandwidth (GB/s)
enqueueWriteBuffer : 54.1 GB/s
enqueueReadBuffer : 53.2 GB/s
GPU Copy Host to Shared Memory : 40.3 GB/s
GPU Copy Shared Memory to Host : 41.4 GB/s
System Memory Copy to Shared Memory : 9.5 GB/s
System Memory Copy from Shared Memory : 8.6 GB/s
GPU Copy Shared System Memory to Shared Memory : 7.7 GB/s
GPU Copy Shared System Memory from Shared Memory with Memory Advice : 6.8 GB/s
<<<<<<<<<<<<<<<<<<<<<<<<<<<<
Kernel launch latency : 5.25 (us)
Kernel launch latency with Immediate Command List : current_sub_device_id value is ::0
3.5 (us)
Kernel duration : 12.75 (us)
<<<<<<<<<<<<<<<<<<<<<<<<<<<<
"""

_DEVICE = """\
For Device: {}
Time taken for hipModuleLoad : {} nanoseconds\x20
Time taken to fetch a function via hipModuleGetFunction : 46000 nanoseconds\x20
Time taken fetch the same function via hipModuleGetFunction : 900 nanoseconds\x20
Time taken for Average hipModuleGetFunction : 1.23457e+06 nanoseconds\x20


"""
MODULE_LOAD = (
    f"Contents already available\n{_DEVICE.format(0, 6500000)}{_DEVICE.format(1, 7000000)}"
    "\x1b[32mPASSED!\x1b[0m\n"
)

ROCFFT = """\
Running profile with 3 samples
in-place
length: 256 256
Token: complex_forward_len_256_256_single_ip_batch_10

Execution gpu time: 0.05 0.04 0.1 ms
Execution gflops:   1048.58 1310.72 524.288
"""

NCCL = """\
# nThread 1 nGpus 2 minBytes 1048576 maxBytes 2097152 step: 2(factor) warmup iters: 5 iters: 20
#  Rank  0 Group  0 Pid     77 on      node1 device  0 [0000:18:00] NVIDIA H100
#  Rank  1 Group  0 Pid     77 on      node1 device  1 [0000:2a:00] NVIDIA H100
#                                                       out-of-place                       in-place
#    size     count   type  redop   root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
#     (B)  (elements)                        (us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)
  1048576    262144  float    sum     -1    20.00   52.43   52.43      0    21.00   49.93   49.93      0
  2097152    524288  float    sum     -1    25.00   83.89   83.89      0    26.00   80.66   80.66      0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 66.7275
"""

CLPEAK_2 = """\
Backend: CPU
  Device 0: Ampere Altra

    Single-precision compute (GFLOPS)
      float    : 700.00
Backend: CUDA
  Device 0: NVIDIA H100
    Driver version   : 580.1
    Compute units    : 132

    cuBLAS GEMM peak (TFLOPS)
      fp16     : 750.50
      fp4      : [unsupported] needs sm_100

    Transfer bandwidth (GBPS)
      enqueueWriteBuffer : 50.25  (was 50.00, +0.5%)
      enqueueMapBuffer   : 0.00

    Memory latency (NS)
      dram     : 480.00
"""


def nvbandwidth_matrix(key, rows, columns=2):
    """Rows by label, and the sum that the program would print."""
    total = sum(cell for cells in rows.values() for cell in cells if cell != "N/A")
    lines = ["memcpy CE GPU(row) <-> GPU(column) bandwidth (GB/s)"]
    lines.append("  " + "".join(f"{column:>10}" for column in range(columns)))
    for label, cells in rows.items():
        lines.append(f"{label:>2}" + "".join(f"{c:>10}" if c == "N/A" else f"{c:10.2f}" for c in cells))
    return "\n".join([*lines, "", f"SUM {key} {total:.2f}", ""])


PEERS = "device_to_device_bidirectional_memcpy_read_ce"
NVBANDWIDTH_PEERS = (
    f"Running {PEERS}.\n"
    + nvbandwidth_matrix(f"{PEERS}_read1", {0: ["N/A", 100], 1: [101, "N/A"]})
    + nvbandwidth_matrix(f"{PEERS}_read2", {0: ["N/A", 102], 1: [103, "N/A"]})
    + nvbandwidth_matrix(f"{PEERS}_total", {0: ["N/A", 202], 1: [204, "N/A"]})
)
