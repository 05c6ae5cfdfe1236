"""A BLAS on the CPU, called through its Fortran interface: SciPy's, or the build that `--library` names."""

import ctypes
from abc import abstractmethod
from collections.abc import Mapping
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from runner.devices.backends.base import Backend, Buffer
from runner.devices.backends.cpu import host_array
from runner.devices.clibrary import c_function, file_of
from runner.devices.named_library import NamedLibrary, named_library
from runner.errors import CaseSkipped
from runner.harness.software import LoadedLibrary
from runner.measure.sampling import Launch
from runner.workloads.blas.calls import FUNCTIONS, Call
from runner.workloads.blas.libraries.base import Binder, BlasLibrary
from runner.workloads.blas.libraries.scalars import SCALARS, by_value, scalar

# How builds spell a symbol: plainly, for 64-bit integers, and in SciPy's and NumPy's wheels.
_SPELLINGS = ("{}", "{}64_", "scipy_{}", "scipy_{}64_")
_ROUTINES = [f"{letter}{name}_" for name in FUNCTIONS if "_" not in name for letter in "sdcz"]

_capsule_name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def open_blas(backend: Backend) -> BlasLibrary:
    symbols = [spelling.format(name) for spelling in _SPELLINGS for name in _ROUTINES]
    named = named_library("a BLAS with the Fortran symbols", symbols)
    return NamedBlas(backend, named) if named else ScipyBlas(backend)


class FortranBlas(BlasLibrary):
    name: str
    # Intel's convention for a complex result. GNU Fortran returns it by value.
    _complex_result_first = False

    @abstractmethod
    def _address(self, routine: str) -> int:
        """Returns the address of a routine such as dgemm. Raises CaseSkipped if the library lacks it."""

    def routine(self, call: Call) -> Binder:
        if not call.is_uniform or call.precision.name == "f16":
            raise CaseSkipped(f"{self.name} has no {call.types} {call.function}")
        # The reference BLAS has no batches, so a batch is a loop.
        address = self._address(call.routine.removesuffix("_strided_batched"))
        passed = {
            name: value
            for name, value in call.arguments.items()
            if not name.startswith(("result", "stride_", "batch_count"))
        }
        if self._complex_result_first and call.output == "result" and call.result.is_complex:
            passed = {"result": call.arguments["result"], **passed}
        returned = by_value(call.result) if call.output not in passed else None
        # Fortran takes every argument by address, and then the length of each string.
        lengths = [1 for value in passed.values() if isinstance(value, str)]
        routine = ctypes.CFUNCTYPE(returned, *[c_void_p] * len(passed), *[c_size_t] * len(lengths))(address)

        def pointer(buffers: Mapping[str, Buffer], batch: int, name: str, value: Any) -> Any:
            if name in buffers:
                skipped = batch * value.stride * call.precision.size_bytes
                return c_void_p(host_array(buffers[name], np.uint8).ctypes.data + skipped)
            if isinstance(value, str):
                return value.encode()
            # On a little-endian CPU, a build with 32-bit integers reads the same number from these.
            return scalar(call.compute, value) if name in SCALARS else ctypes.byref(c_int64(value))

        def bind(buffers: Mapping[str, Buffer]) -> Launch:
            launches = [
                partial(routine, *(pointer(buffers, batch, *item) for item in passed.items()), *lengths)
                for batch in range(call.operands[call.output].batches)
            ]
            if returned:
                result = returned.from_buffer(host_array(buffers["result"], np.uint8))
                return lambda: setattr(result, "parts", launches[0]().parts)
            return launches[0] if len(launches) == 1 else lambda: [launch() for launch in launches]

        return bind


class ScipyBlas(FortranBlas):
    """The BLAS that SciPy is linked with. SciPy takes a quarter of a second to import, so only this does."""

    name = "SciPy's BLAS"

    def loaded(self) -> LoadedLibrary:
        import scipy.linalg

        blas = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
        wrappers = ctypes.CDLL(scipy.linalg.cython_blas.__file__)
        symbol = "scipy_dgemm_" if hasattr(wrappers, "scipy_dgemm_") else "dgemm_"  # its wheels rename them
        versions = {"blas": f"{blas['name']} {blas.get('version', '')}", "scipy": scipy.__version__}
        return LoadedLibrary(file_of(wrappers, symbol), versions)

    def _address(self, routine: str) -> int:
        # scipy.linalg.blas takes no leading dimensions, and would time a copy of a padded matrix.
        from scipy.linalg import cython_blas

        capsule = cython_blas.__pyx_capi__[routine]
        return int(_capsule_pointer(capsule, _capsule_name(capsule)))


class NamedBlas(FortranBlas):
    def __init__(self, backend: Backend, library: NamedLibrary) -> None:
        super().__init__(backend)
        self._library, self.name = library, Path(library.path).name
        self._spelling = next(
            each for each in _SPELLINGS if any(library.has(each.format(name)) for name in _ROUTINES)
        )
        self._complex_result_first = library.has("MKL_Get_Version_String") and "_gf_" not in self.name

    def loaded(self) -> LoadedLibrary:
        return LoadedLibrary(self._library.path, {"blas": self._version(), **self._library.companions})

    def _version(self) -> str:
        handle = self._library.handle
        if hasattr(handle, symbol := self._spelling.format("openblas_get_config")):
            return str(c_function(handle, symbol, returns=c_char_p)().decode())
        if hasattr(handle, symbol := "bli_info_get_version_str"):
            return f"BLIS {c_function(handle, symbol, returns=c_char_p)().decode()}"
        if hasattr(handle, symbol := "MKL_Get_Version_String"):
            text = ctypes.create_string_buffer(256)
            c_function(handle, symbol, c_char_p, c_int, returns=None)(text, len(text) - 1)
            return text.value.decode().strip()
        return self.name

    def _address(self, routine: str) -> int:
        self._library.require(symbol := self._spelling.format(f"{routine}_"))
        return ctypes.cast(self._library.handle[symbol], c_void_p).value or 0
