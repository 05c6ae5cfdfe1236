"""Chooses the environment variables that an installed nightly needs, as a scheduler passes on none."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from runner.execute.environment import SECRETS
from runner.therock import variables as therock
from runner.workflow import env_file
from runner.workflow.install.entry import config_home

# Python and the dynamic loader read these before any file of variables can be loaded.
_AT_START = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "LD_PRELOAD")
# The prefixes of the variables that steer GPU runtimes, libraries and compilers.
_PREFIXES = """
    AMD_ GPU_ HCC_ HIP_ HIPBLAS HIPCC_ HIPFFT HIPRTC HIPSOLVER HIPSPARSE HSA_ MIOPEN_ RCCL_ ROC_ ROCBLAS_
    ROCFFT_ ROCM_ ROCR_ ROCRAND_ ROCSOLVER_ ROCSPARSE_ TENSILE_
    CUBLAS CUDA_ CUDNN_ CUFFT_ CUFILE_ CUPY_ CUSOLVER CUSPARSE CUTENSOR_ NCCL_ NVCC_ NVIDIA_TF32_ NVSHMEM_
    CLBLAST_ IGC_ NEO ONEAPI_ OCL_ OPENCL_ POCL_ PYOPENCL_ SYCL_ ZE_ ZES_
    BLIS_ GOMP_ GOTO_ KMP_ MKL_ OMP_ OPENBLAS_
    FI_ I_MPI_ MPICH_ OMPI_MCA_ UCC_ UCX_
    JAX_ PYTORCH_ TORCH TRITON_ XLA_
"""
_STEERING = re.compile(
    rf"({'|'.join(_PREFIXES.split())})\w*|{'|'.join(therock.NAMES)}"
    r"|PATH|XDG_CACHE_HOME|REQUESTS_CA_BUNDLE|RUNNER_(LOCK_DIR|ALLOW_HTTP|UPLOAD_TIMEOUT)"
)
# A proxy's address may hold a password.
_PRIVATE = SECRETS | {
    case(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for case in (str.lower, str.upper)
}


def in_entry(with_file: bool) -> dict[str, str]:
    """Returns the variables that the crontab line or unit must hold itself. None of them is a secret."""
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name in _AT_START or (not with_file and _STEERING.fullmatch(name))
    }


def file_of(name: str) -> Path:
    """Returns the path of a nightly's private file of variables."""
    return config_home() / "runner" / f"{name}.env"


def save(name: str, secrets: Collection[str], left_out: Collection[str]) -> list[str]:
    """Replaces the private file with what is set now, and returns the names that it no longer holds.

    `secrets` are the variables that the configs pass by name. `left_out` are in the user's own files.
    """
    path = file_of(name)
    earlier = re.findall(r"^(\w+)=", path.read_text(errors="replace"), re.MULTILINE) if path.exists() else []
    wanted = (key for key in os.environ if key in _PRIVATE or key in secrets or _STEERING.fullmatch(key))
    env_file.write(path, saved := {key: os.environ[key] for key in wanted if key not in left_out})
    return [key for key in earlier if key not in saved and key not in left_out]
