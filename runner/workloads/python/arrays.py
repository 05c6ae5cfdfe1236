"""One interface to the arrays of NumPy, CuPy, PyTorch and PyOpenCL.

No library is imported here: if the user's code has not imported one, no array can be of it.
"""

import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from numbers import Number
from typing import Any

import numpy as np


def is_instance(value: object, module: str, name: str) -> bool:
    """Returns whether a value is of a class in a module that may not be imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


class Array:
    """A NumPy array, a number, or anything that NumPy can read, such as a JAX array."""

    def __init__(self, raw: Any) -> None:
        self.raw = raw

    @property
    def xp(self) -> Any:
        """The module whose functions work on `values`, where they lie."""
        return np

    @property
    def values(self) -> Any:
        return np.asarray(self.raw)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.raw.shape if hasattr(self.raw, "shape") else np.shape(self.raw))

    @property
    def dtype(self) -> str:
        dtype = self.raw.dtype if hasattr(self.raw, "dtype") else self.values.dtype
        return str(getattr(dtype, "name", dtype)).removeprefix("torch.")

    @property
    def is_exact(self) -> bool:
        return "int" in self.dtype or self.dtype == "bool"

    @property
    def is_on_host(self) -> bool:
        return not is_instance(self.raw, "jax", "Array") or self.raw.device.platform == "cpu"

    @property
    def gpu(self) -> int | None:
        """The index of the CUDA or HIP device that holds it."""
        return None

    @property
    def address(self) -> int:
        return int(self.raw.ctypes.data) if isinstance(self.raw, np.ndarray) else id(self.raw)

    def copy(self) -> "Array":
        return type(self)(self.values.copy())

    def to_numpy(self) -> Any:
        return self.values

    def values_of(self, other: "Array") -> Any:
        """Returns another array's values in this one's library, and on its device."""
        return other.to_numpy()

    def convert(self, values: Any, dtype: str) -> Any:
        return values.astype(dtype)

    def assign(self, values: Any) -> bool:
        """Overwrites it with a number, or with values of its library. Returns False if it is read-only."""
        if is_writable := isinstance(self.raw, self.xp.ndarray) and getattr(
            self.raw.flags, "writeable", True
        ):
            self.raw[...] = values
        return is_writable

    def inverted(self) -> Any:
        """Returns integers or truth values with each bit flipped."""
        return ~self.values


class CupyArray(Array):
    @property
    def xp(self) -> Any:
        return sys.modules["cupy"]

    @property
    def values(self) -> Any:
        return self.raw

    @property
    def is_on_host(self) -> bool:
        return False

    @property
    def gpu(self) -> int | None:
        return int(self.raw.device.id)

    @property
    def address(self) -> int:
        return int(self.raw.data.ptr)

    def to_numpy(self) -> Any:
        return self.raw.get()

    def values_of(self, other: Array) -> Any:
        return self.xp.asarray(other.raw if isinstance(other, CupyArray) else other.to_numpy())


class Tensor(Array):
    @property
    def xp(self) -> Any:
        return sys.modules["torch"]

    @property
    def values(self) -> Any:
        return self.raw.detach().to_dense()

    @property
    def is_on_host(self) -> bool:
        return bool(self.raw.is_cpu)

    @property
    def gpu(self) -> int | None:
        return int(self.raw.device.index) if self.raw.is_cuda else None

    @property
    def address(self) -> int:
        return int(self.raw.data_ptr()) if self.raw.layout == self.xp.strided else id(self.raw)

    def copy(self) -> Array:
        return Tensor(self.values.clone())

    def to_numpy(self) -> Any:
        is_unknown_to_numpy = self.dtype.startswith(("bfloat", "float8"))
        return (self.values.float() if is_unknown_to_numpy else self.values).numpy(force=True)

    def values_of(self, other: Array) -> Any:
        values = other.values if isinstance(other, Tensor) else self.xp.tensor(other.to_numpy())
        return values.to(self.raw.device)

    def convert(self, values: Any, dtype: str) -> Any:
        return values.to(getattr(self.xp, dtype))

    def assign(self, values: Any) -> bool:
        if self.raw.layout != self.xp.strided:
            return False
        if any(not step and size > 1 for step, size in zip(self.raw.stride(), self.shape, strict=True)):
            return False  # a broadcast view
        with self.xp.inference_mode():  # which may write to any tensor
            self.raw.detach().copy_(self.xp.as_tensor(values, device=self.raw.device))
        return True

    def inverted(self) -> Any:
        return ~self.values if self.dtype == "bool" else ~self.values.long()  # unsigned types lack `~`


class OpenclArray(Array):
    @property
    def _queue(self) -> Any:
        return self.raw.queue or sys.modules["pyopencl"].CommandQueue(self.raw.context)

    @property
    def values(self) -> Any:
        return self.raw.get(self._queue)

    @property
    def is_on_host(self) -> bool:
        return False

    @property
    def address(self) -> int:
        return int(getattr(self.raw.base_data, "int_ptr", id(self.raw.base_data)))

    def copy(self) -> Array:
        return Array(self.values)

    def assign(self, values: Any) -> bool:
        staged = self.values  # in the device array's order
        staged[...] = values
        self.raw.set(staged, self._queue)
        return True


def as_array(value: object) -> Array | None:
    """Returns None for a value that holds no numbers, such as an event."""
    if is_instance(value, "torch", "Tensor"):
        return Tensor(value)
    if is_instance(value, "cupy", "ndarray"):
        return CupyArray(value)
    if is_instance(value, "pyopencl.array", "Array"):
        return OpenclArray(value)
    is_foreign = hasattr(type(value), "__cuda_array_interface__") and not is_instance(value, "jax", "Array")
    if is_foreign and (cupy := sys.modules.get("cupy")):  # such as Numba's; JAX's must not be written to
        return CupyArray(cupy.asarray(value))
    if isinstance(value, list):
        return Array(value) if value and all(isinstance(item, Number) for item in value) else None
    return Array(value) if isinstance(value, Number) or hasattr(type(value), "__array__") else None


def leaves_in(value: object, name: str = "output") -> dict[str, object]:
    """Returns what nested tuples, lists, dicts and dataclasses hold, by names such as `output[0]['sum']`.

    Whatever holds numbers is returned as an Array.
    """
    if array := as_array(value):
        return {name: array}
    if isinstance(value, Mapping | tuple | list):
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        parts = {f"{name}[{key!r}]": item for key, item in items}
    elif is_dataclass(value) and not isinstance(value, type):
        parts = {f"{name}.{field.name}": getattr(value, field.name, None) for field in fields(value)}
    else:
        return {name: value}
    return {path: leaf for part, item in parts.items() for path, leaf in leaves_in(item, part).items()}


def arrays_in(value: object) -> dict[str, Array]:
    return {name: leaf for name, leaf in leaves_in(value).items() if isinstance(leaf, Array)}
