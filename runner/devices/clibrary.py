"""Calls C libraries through ctypes, with every function's argument types declared."""

import ctypes
import os
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_int, c_void_p
from typing import Any

import psutil


class _AddressInfo(ctypes.Structure):
    _fields_ = (("file", c_char_p), ("base", c_void_p), ("symbol", c_char_p), ("address", c_void_p))


def c_function(
    library: ctypes.CDLL, symbol: str, *argument_types: Any, returns: Any = c_int
) -> Callable[..., Any]:
    function = library[symbol]
    function.argtypes, function.restype = argument_types, returns
    return function


def already_loaded(name: str, otherwise: str) -> ctypes.CDLL:
    """Opens the library that this process has mapped under a file name that starts so, or else another."""
    paths = (region.path for region in psutil.Process().memory_maps())
    return ctypes.CDLL(next((path for path in paths if f"/{name}" in path), otherwise))


def file_of(library: ctypes.CDLL, symbol: str) -> str:
    """Returns the file whose code runs when a symbol of the library is called."""
    found = _AddressInfo()
    locate = c_function(ctypes.CDLL(None), "dladdr", c_void_p, POINTER(_AddressInfo))
    locate(ctypes.cast(library[symbol], c_void_p), byref(found))
    return os.path.realpath(os.fsdecode(found.file))
