"""The headers keep their recorded ABI, and the check knows a break from an addition."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
GROWN = ("gemm.h", "} tern_gemm_args", "int64_t more;\n} tern_gemm_args")


def abi(*words):
    return subprocess.run(
        [sys.executable, HERE / "abi.py", *words], capture_output=True, text=True, check=False
    )


def edited(folder, edits):
    """The options that name a copy of the record, and a copy of the headers with these edits."""
    include = shutil.copytree(HERE.parents[1] / "api/include", folder / "include")
    for name, old, new in edits:
        header = include / "tern" / name
        assert old in header.read_text()
        header.write_text(header.read_text().replace(old, new, 1))
    return "--include", include, "--record", shutil.copy(HERE / "tern.abi", folder)


def test_the_headers_are_as_recorded():
    checked = abi("check")
    assert checked.returncode == 0, checked.stderr


def test_additions_pass_once_recorded(tmp_path):
    options = edited(
        tmp_path,
        [
            GROWN,
            ("attention.h", "} tern_attention_args", "float more[2];\n} tern_attention_args"),
            ("norm.h", "int32_t reserved", "int32_t in_use"),
            ("base.h", "TERN_OK = 0,", "TERN_OK = 0, TERN_MORE = 99,"),
            ("event.h", "#endif", "TERN_API int tern_more(void);\n#endif"),
        ],
    )
    assert "Not recorded yet: TERN_MORE, function_tern_more" in abi("check", *options).stderr
    assert abi("record", *options).returncode == 0
    assert abi("check", *options).returncode == 0


@pytest.mark.parametrize(
    ("named", "edits"),
    [
        ("alpha", [("gemm.h", "float alpha", "float gamma")]),
        ("alpha", [GROWN, ("gemm.h", "float alpha", "int32_t alpha")]),
        ("gate", [GROWN, ("gemm.h", "*gate, *residual", "*residual, *gate")]),
        ("dropout_rate", [("gemm.h", "double dropout_rate", "double more, dropout_rate")]),
        ("tern_tensor", [("tensor.h", "} tern_tensor;", "int64_t more;\n} tern_tensor;")]),
        ("tern_argument", [("kernel.h", "} tern_argument;", "int64_t more;\n} tern_argument;")]),
        ("TERN_LOG_INFO", [("device.h", "TERN_LOG_INFO = 2", "TERN_LOG_INFO = 5")]),
        ("TERN_ROPE_UNSET", [("rope.h", "TERN_ROPE_UNSET (-1)", "TERN_ROPE_UNSET (-2)")]),
        ("TERN_GEMM_ARGS_INIT", [("gemm.h", "TERN_GEMM_ARGS_INIT", "TERN_GEMM_INIT")]),
        ("tern_event_wait", [("event.h", "tern_event_wait", "tern_event_join")]),
        ("tern_event_elapsed", [("event.h", "double *seconds", "float *seconds")]),
    ],
)
def test_a_break_is_named_and_cannot_be_recorded(tmp_path, named, edits):
    options = edited(tmp_path, edits)
    refused = abi("record", *options)
    assert refused.returncode == 1
    assert "would break" in refused.stderr
    assert named in refused.stderr
    assert Path(options[-1]).read_bytes() == (HERE / "tern.abi").read_bytes()
