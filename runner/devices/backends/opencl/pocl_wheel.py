"""What the one PoCL on PyPI needs in order to build kernels. A system's PoCL needs none of it."""

import ctypes
import os
import shutil
import sys
from pathlib import Path

import pyopencl as cl

from runner.errors import UsageError

_RELEASE = "PoCL 3.0-rc2  Linux, Release, RELOC, LLVM 14.0.6"
_LLVM_CPU_OFFSET = 0x280  # of the field llvm_cpu, in that build's _cl_device_id
_OWN_LINKER = Path(sys.prefix, "linker")  # the Makefile puts one here on a machine with no C compiler


def prepare(device: cl.Device) -> None:
    if _RELEASE not in device.platform.version:
        return
    if _OWN_LINKER.is_dir():
        os.environ["PATH"] = os.pathsep.join([str(_OWN_LINKER), *os.get_exec_path()])
    elif not shutil.which("cc"):
        raise UsageError(
            "PoCL links its kernels with a C compiler's linker and libraries; "
            "install the system's pocl-opencl-icd, or gcc and libc6-dev"
        )
    # Its LLVM calls AMD's CPUs from Zen 5 on "generic", and then refuses that name. No setting changes it.
    name = ctypes.c_char_p.from_address(device.int_ptr + _LLVM_CPU_OFFSET)
    if name.value == b"generic":
        # These are the targets of the libraries of built-in functions that it chooses between.
        name.value = b"skylake-avx512" if "avx512f" in Path("/proc/cpuinfo").read_text() else b"haswell"
