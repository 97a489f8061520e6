"""Loads libtern, declares its functions, and turns a failed status into an exception."""

import ctypes
import os
import sys
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from ._structs import ARGS_OF_OP, ERROR_DEVICE_DATA, OK, DeviceOptions

Handle = c_void_p

# Where NVIDIA's wheels put each major version of NVRTC, newest first.
NVRTC_FOLDERS = {"13": "nvidia/cu13/lib", "12": "nvidia/cuda_nvrtc/lib"}


class Error(RuntimeError):
    """A call failed. `status` is its tern_status."""

    status: int


class DeviceDataError(Error, IndexError):
    """An op met bad data on the device, such as a label out of range."""


_library = ctypes.CDLL(str(Path(__file__).with_name("libtern.so")))


def _declare(name: str, result: Any, *parameters: Any) -> Any:
    function = _library[f"tern_{name}"]
    function.restype, function.argtypes = result, parameters
    return function


_last_error = _declare("last_error", c_char_p)


def _raise_on_failure(status: int, *_: object) -> None:
    if status != OK:
        kind = DeviceDataError if status == ERROR_DEVICE_DATA else Error
        error = kind(_last_error().decode(errors="replace"))
        error.status = status
        raise error


def _checked(name: str, *parameters: Any) -> Callable[..., None]:
    function = _declare(name, c_int, *parameters)
    function.errcheck = _raise_on_failure
    return function


def _maker(name: str, *parameters: Any) -> Callable[..., Handle]:
    """For a function whose last parameter gets a new handle."""
    function = _checked(name, *parameters, POINTER(Handle))

    def make(*arguments: object) -> Handle:
        handle = Handle()
        function(*arguments, handle)
        return handle

    return make


_device_open = _maker("device_open", POINTER(DeviceOptions))
buffer_create = _maker("buffer_create", Handle, c_size_t)
buffer_wrap = _maker("buffer_wrap", Handle, c_void_p, c_size_t)
buffer_destroy = _declare("buffer_destroy", None, Handle)
upload = _checked("upload", Handle, Handle, c_size_t, c_void_p, c_size_t)
download = _checked("download", Handle, c_void_p, Handle, c_size_t, c_size_t)
stream_create = _maker("stream_create", Handle)
stream_wrap = _maker("stream_wrap", Handle, c_void_p)
stream_wait = _checked("stream_wait", Handle)
stream_poll = _checked("stream_poll", Handle, POINTER(c_bool))
stream_set_preparing = _checked("stream_set_preparing", Handle, c_bool)
stream_set_scratch = _checked("stream_set_scratch", Handle, Handle)
stream_scratch_needed = _declare("stream_scratch_needed", c_size_t, Handle)
OPS = {op: _checked(op, Handle, POINTER(args)) for op, args in ARGS_OF_OP.items()}


def version() -> str:
    return str(_declare("version", c_char_p)().decode())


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


def open_device(backend: str | None, cuda_version: str | None) -> Handle:
    """With no `backend`, TERN_BACKEND chooses."""
    nvrtc = find_nvrtc(cuda_version)
    return _device_open(
        DeviceOptions(
            backend=backend.encode() if backend else None,
            cuda_path=bytes(nvrtc) if nvrtc else None,
        )
    )
