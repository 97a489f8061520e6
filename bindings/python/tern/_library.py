"""Loads the library and its binding, and turns a failed status into an exception."""

import ctypes
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

# Where NVIDIA's wheels put each major version of NVRTC, newest first.
NVRTC_FOLDERS = {"13": "nvidia/cu13/lib", "12": "nvidia/cuda_nvrtc/lib"}


class Error(RuntimeError):
    """A call failed. `status` is its tern_status."""

    status: int


class DeviceDataError(Error, IndexError):
    """An op met bad data on the device, such as a label out of range."""


def _fail(status: int, message: bytes) -> NoReturn:
    kind = DeviceDataError if status == lib.ERROR_DEVICE_DATA else Error
    error = kind(message.decode(errors="replace"))
    error.status = status
    raise error


lib: Any = sys.modules.setdefault("tern._native", ModuleType("tern._native"))
"""The functions of native/module.c, and the headers' constants without their TERN_."""

_fill = ctypes.PyDLL(str(Path(__file__).with_name("libtern_python.so"))).tern_python_fill
_fill.restype, _fill.argtypes = None, (ctypes.py_object, ctypes.py_object)
_fill(lib, _fail)


def find_nvrtc(cuda_version: str | None) -> Path | None:
    """The folder of NVRTC in NVIDIA's wheels. The driver is known to suit `cuda_version`."""
    if os.environ.get("TERN_CUDA_PATH"):
        return None
    preferred = (cuda_version or "").partition(".")[0]
    for major in sorted(NVRTC_FOLDERS, key=lambda major: major != preferred):
        for root in sys.path:
            folder = Path(root, NVRTC_FOLDERS[major])
            if os.path.isfile(folder / f"libnvrtc.so.{major}"):
                return folder.absolute()
    return None


def open_device(backend: str | None, cuda_version: str | None) -> object:
    """With no `backend`, TERN_BACKEND chooses."""
    nvrtc = find_nvrtc(cuda_version)
    return lib.open_device(backend, bytes(nvrtc) if nvrtc else None)
