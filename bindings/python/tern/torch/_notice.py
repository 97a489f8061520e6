"""Says, once, why a program is slow to start."""

import os
import sys
import threading

PATIENCE_SECONDS = 3.0

_is_said = threading.Event()


def note_compiling(seconds: float) -> None:
    """Takes the time that calls have waited for kernels so far."""
    if seconds < PATIENCE_SECONDS or _is_said.is_set() or os.environ.get("TERN_LOG") == "":
        return
    _is_said.set()
    print(
        "tern: compiling kernels for this device. Later runs take them from the cache.",
        file=sys.stderr,
        flush=True,
    )
