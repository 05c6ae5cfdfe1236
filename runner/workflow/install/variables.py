"""Chooses the environment variables that an installed nightly needs, as a scheduler passes on none."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from runner.execute.environment import SECRETS
from runner.secrets import secrets_in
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
    r"|PATH|XDG_CACHE_HOME|REQUESTS_CA_BUNDLE|RUNNER_(LOCK_DIR|ALLOW_HTTP|UPLOAD_TIMEOUT|REPORT_URL)"
)
# A proxy's address may hold a password.
_PRIVATE = SECRETS | {
    case(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for case in (str.lower, str.upper)
}


def _steering() -> dict[str, str]:
    return {name: value for name, value in sorted(os.environ.items()) if _STEERING.fullmatch(name)}


def private(secrets: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that only a private file may hold, including the suites' `secrets`."""
    ours = {name: os.environ[name] for name in _PRIVATE if name in os.environ}
    return (
        ours | {name: value for name, value in _steering().items() if secrets_in({name: value})} | {**secrets}
    )


def in_entry(with_file: bool, secrets: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that the crontab line or unit must hold itself. None of them is private."""
    needed = {name: os.environ[name] for name in _AT_START if name in os.environ}
    hidden = private(secrets)
    return needed | {
        name: value for name, value in _steering().items() if not with_file and name not in hidden
    }


def file_of(name: str) -> Path:
    """Returns the path of a nightly's private file of variables."""
    return config_home() / "runner" / f"{name}.env"


def save(name: str, secrets: Mapping[str, str], left_out: Collection[str]) -> list[str]:
    """Replaces the private file with what is set now, and returns the names that it no longer holds.

    The variables in `left_out` are not saved, because the user's own files hold them.
    """
    path = file_of(name)
    earlier = re.findall(r"^(\w+)=", path.read_text(errors="replace"), re.MULTILINE) if path.exists() else []
    saved = {key: value for key, value in (_steering() | private(secrets)).items() if key not in left_out}
    env_file.write(path, saved)
    return [key for key in earlier if key not in saved and key not in left_out]
