"""Transformer kernels for CUDA, HIP and OpenCL. The ops are in `tern.torch`."""

from ._library import DeviceDataError, Error, lib

__all__ = ["DeviceDataError", "Error", "__version__"]

__version__: str = lib.version
