"""What the wheel holds, and that the binding declares Python's ABI as Python does."""

import importlib.metadata
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import tern
from tern import _library

PACKAGE = Path(tern.__file__).parent
OUR_HEADER = Path(__file__).resolve().parents[2] / "bindings/python/native/python.h"
INCLUDE = Path(sysconfig.get_path("include"))


def test_wheel_is_typed_and_tied_to_no_python():
    distribution = importlib.metadata.distribution("tern-kernels")
    assert distribution.version == tern.__version__
    assert "Tag: py3-none-" in distribution.read_text("WHEEL")
    assert (PACKAGE / "py.typed").is_file()


@pytest.mark.skipif(
    not shutil.which("cc") or not (INCLUDE / "Python.h").is_file(),
    reason="needs a C compiler and Python's headers",
)
def test_binding_calls_only_the_stable_abi_of_python_3_10():
    command = ["cc", "-xc", "-", "-fsyntax-only", "-DPy_LIMITED_API=0x030A0000", "-I", INCLUDE]
    names = re.findall(r"^\w[\w *]*?\b(Py\w+)\(", OUR_HEADER.read_text(), re.MULTILINE)
    uses = "".join(f"void *use_{name} = (void *)&{name};\n" for name in names)
    source = f'#include <Python.h>\n{uses}#include "{OUR_HEADER}"\n'
    assert len(names) > 30
    subprocess.run(command, input=source, text=True, check=True)


def test_nvrtc_is_found_in_nvidias_wheels(tmp_path, monkeypatch):
    monkeypatch.delenv("TERN_CUDA_PATH", raising=False)
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    assert _library.find_nvrtc("13.0") is None

    old, new = tmp_path / "nvidia/cuda_nvrtc/lib", tmp_path / "nvidia/cu13/lib"
    for folder, major in ((old, 12), (new, 13)):
        folder.mkdir(parents=True)
        (folder / f"libnvrtc.so.{major}").touch()
        assert _library.find_nvrtc("13.0") == _library.find_nvrtc(None) == folder
    assert _library.find_nvrtc("12.8") == old

    monkeypatch.setenv("TERN_CUDA_PATH", "/opt/cuda")
    assert _library.find_nvrtc("13.0") is None
