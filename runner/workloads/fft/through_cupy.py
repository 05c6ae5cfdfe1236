"""Transforms on a GPU, through CuPy's plans: cuFFT, or hipFFT over rocFFT."""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_size_t, create_string_buffer
from functools import partial
from typing import Any

import cupy

from runner.devices import rocm_libraries
from runner.devices.backends.base import Backend
from runner.devices.clibrary import already_loaded, c_function, file_of
from runner.errors import CaseSkipped
from runner.harness.software import LoadedLibrary
from runner.workloads.fft.library import FftLibrary, Plan, dtypes
from runner.workloads.fft.params import FftParams

_MAX_POINTS = 2**31 - 1  # these plans count in 32 bits
_OUT_OF_MEMORY = 2  # CUFFT_ALLOC_FAILED, and the runtime's own code for it


class CupyFft(FftLibrary):
    arrays = cupy

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._missing = None
        try:
            self._cufft = cupy.cuda.cufft  # loads the library
        except (ImportError, RuntimeError) as error:
            wanted = "hipFFT and rocFFT" if backend.device.vendor == "amd" else "cuFFT"
            self._missing = f"CuPy cannot load its FFT library ({error}); install {wanted}"

    def loaded(self) -> LoadedLibrary | None:
        if self._missing:
            return None
        if self.backend.device.vendor == "nvidia":
            path = file_of(already_loaded("libcufft.so", "libcufft.so"), "cufftCreate")
            return LoadedLibrary(path, {"cuFFT": str(self._cufft.getVersion())})
        rocm_libraries.require_own("rocfft")
        rocfft, version = already_loaded("librocfft.so", "librocfft.so"), create_string_buffer(256)
        c_function(rocfft, "rocfft_get_version_string", c_char_p, c_size_t)(version, len(version))
        return LoadedLibrary(file_of(rocfft, "rocfft_execute"), {"rocFFT": version.value.decode()})

    @contextmanager
    def plan(self, params: FftParams) -> Iterator[Plan]:
        if self._missing:
            raise CaseSkipped(self._missing)
        if params.batch * params.points > _MAX_POINTS:
            raise CaseSkipped(f"a batch of more than {_MAX_POINTS:,} points runs only through rocfft-bench")
        try:
            with cupy.cuda.using_allocator(None):  # bypasses CuPy's pool, which would keep the memory
                yield self._plan(params)
        except (self._cufft.CuFFTError, cupy.cuda.runtime.CUDARuntimeError) as error:
            if _OUT_OF_MEMORY not in (getattr(error, "result", None), getattr(error, "status", None)):
                raise
            raise CaseSkipped("the data and the library's work area do not fit in memory") from None

    def _plan(self, params: FftParams) -> Plan:
        signal_type, spectrum_type = dtypes(params)
        spectrum = cupy.empty((params.batch, *params.spectrum_shape), spectrum_type)
        if params.out_of_place:
            signal = cupy.empty((params.batch, *params.shape), signal_type)
        else:  # each row of a real signal is padded to the length of its spectrum
            signal = spectrum.view(signal_type)[..., : params.shape[-1]]
        source, target = (signal, spectrum) if params.is_forward else (spectrum, signal)
        direction = self._cufft.CUFFT_FORWARD if params.is_forward else self._cufft.CUFFT_INVERSE
        # With no embedding, the library lays the batch out as above, and ignores strides and distances.
        packed = (None, 1, 0)
        plan = self._cufft.PlanNd(
            params.shape, *packed, *packed, self._type(source, target), params.batch, "C", -1, None
        )
        return Plan(partial(plan.fft, source, target, direction), source, target)

    def _type(self, source: Any, target: Any) -> int:
        letters = {"float32": "R", "complex64": "C", "float64": "D", "complex128": "Z"}
        return int(getattr(self._cufft, f"CUFFT_{letters[source.dtype.name]}2{letters[target.dtype.name]}"))
