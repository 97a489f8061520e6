"""What the wheel holds, and that its ctypes agree with the headers in it."""

import ctypes
import importlib.metadata
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tern
from tern import _library, _structs

PACKAGE = Path(tern.__file__).parent


def test_wheel_is_typed_and_tied_to_no_python():
    distribution = importlib.metadata.distribution("tern-kernels")
    assert distribution.version == tern.__version__
    assert "Tag: py3-none-" in distribution.read_text("WHEEL")
    assert (PACKAGE / "py.typed").is_file()


def claims_about(kind, name, initial):
    """C expressions that hold if the header's struct, and its INIT macro, are as ours."""
    yield f"sizeof({name}) == {ctypes.sizeof(kind)}"
    for field, field_type in kind._fields_:
        member = f"(({name}){initial}).{field}"
        yield f"offsetof({name}, {field}) == {getattr(kind, field).offset}"
        yield f"sizeof({member}) == {ctypes.sizeof(field_type)}"
        is_real = field_type in (ctypes.c_float, ctypes.c_double)
        yield f"_Generic({member}, float: 1, double: 1, default: 0) == {int(is_real)}"
        default = getattr(kind(), field)
        if not isinstance(default, ctypes.Array):
            yield f"{member} == {default or 0}"


def all_claims():
    yield from claims_about(_structs.View, "tern_tensor", "{0}")
    for kind in _structs.Sized.__subclasses__():
        yield from claims_about(kind, kind.__name__, f"{kind.__name__.upper()}_INIT")
    for name, value in vars(_structs).items():
        if name.isupper() and isinstance(value, int):
            yield f"TERN_{name} == {value}"
    for op, kind in _structs.ARGS_OF_OP.items():
        yield f"_Generic(&tern_{op}, tern_status (*)(tern_stream *, const {kind.__name__} *): 1)"


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_structs_defaults_and_enumerators_match_the_headers(tmp_path):
    checks = "".join(f'if (!({claim})) puts("{claim}");\n' for claim in all_claims())
    source = f"#include <stdio.h>\n#include <tern/tern.h>\nint main(void) {{\n{checks}}}\n"
    program = tmp_path / "check"
    command = ["cc", "-xc", "-", "-I", PACKAGE / "include", "-o", program]
    subprocess.run(command, input=source, text=True, check=True)
    assert subprocess.check_output([program], text=True) == ""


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
