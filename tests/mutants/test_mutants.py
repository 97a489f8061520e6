"""Deletes each release and wait in gemm and attention, one at a time. A test on the CUDA double
must then fail, or CI could not see that fault."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

KERNELS = Path(__file__).parents[2] / "kernels"
CALLS = re.compile(
    r"\b(tk_ring_(release|release_room|claim_room|finish|skip)|TK_WAIT_FOR_PRODUCTS|tk_barrier"
    r"|tk_(wait_for|pass)_turn|tk_(start|finish)_turns|tk_publish_writes"
    r"|tk_(open|close)_mailbox|tk_finish_edits)\("
)

# Stands before g++, and renames the call where the #line marks put it.
COMPILER = r"""#!/bin/sh
for word; do case $word in *.cpp) source=$word ;; esac; done
awk '/^#line / { file = $3; number = $2; print; next }
     file == "\"%(file)s\"" && number == %(line)d {
         $0 = substr($0, 1, %(start)d) "[](auto...) { return 1; }" substr($0, %(end)d)
     }
     { number++; print }' "$source" > "$source.new" && mv "$source.new" "$source"
exec %(real)s "$@"
"""


def sites():
    for family, entries in ("gemm", "gemm.tk"), ("attention", "attention_*ward.tk"):
        for path in sorted([*(KERNELS / family).glob("*.h"), *(KERNELS / family).glob(entries)]):
            for number, line in enumerate(path.read_text().splitlines(), 1):
                for call in CALLS.finditer(line):
                    site = {"file": f"{family}/{path.name}", "line": number}
                    site |= {"start": call.start(), "end": call.end()}
                    yield pytest.param(site, id=f"{path.name}:{number}:{call[1]}")


def first_failure(site, folder):
    compiler = folder / "g++"
    compiler.write_text(COMPILER % {**site, "real": shutil.which("g++")})
    compiler.chmod(0o755)
    family = site["file"].split("/")[0]
    for target in "sm90", "sm120", "sm80":
        environment = {"TERN_BACKEND": "cuda", "TERN_TARGET": target, "TERN_CACHE_LIMIT": "0"}
        environment["PATH"] = f"{folder}:{os.environ['PATH']}"
        run = subprocess.run(
            [os.environ["TERN_TESTS"], f"ring_of_{family}*"],
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert "TERN_ERROR_COMPILE" not in run.stdout + run.stderr
        if run.returncode:
            return run.stdout + run.stderr
    return None


@pytest.mark.parametrize("family", ["gemm", "attention"])
def test_passes_with_nothing_deleted(family, tmp_path):
    assert first_failure({"file": family, "line": 0, "start": 0, "end": 0}, tmp_path) is None


@pytest.mark.parametrize("site", list(sites()))
def test_fails_without(site, tmp_path):
    assert first_failure(site, tmp_path)
