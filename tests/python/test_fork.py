"""A child of a process that uses Tern gets an error from it, and never waits."""

import subprocess
import sys

import pytest

from support import DEVICE

SCRIPT = """
import os, signal, sys, threading, time
import torch, tern, tern.torch as T

x = torch.ones(6, 32)

def status_of_a_child():
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    signal.alarm(60)
    try:
        T.synchronize()
        T.gelu(x)
    except tern.Error as error:
        os._exit(7 if "forked" in str(error) else 1)
    os._exit(0)

def work():
    while not done.is_set():
        T.gelu(x)
        has_run.set()

assert status_of_a_child() == 0
done, has_run = threading.Event(), threading.Event()
worker = threading.Thread(target=work, daemon=True)
worker.start()
for _ in range(5):  # while it opens the device and compiles
    assert status_of_a_child() in (0, 7)
    time.sleep(0.01)
has_run.wait()
for _ in range(20):
    assert status_of_a_child() == 7
done.set()
worker.join()
T.gelu(x)
"""


@pytest.mark.skipif(DEVICE.type != "cpu", reason="PyTorch refuses a child the GPU before Tern can")
def test_child_is_refused_whatever_other_threads_were_doing():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, timeout=600)
