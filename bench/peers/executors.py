"""Runs and times a workload on the GPU, by the method that tern-bench follows."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from unittest.mock import patch

import torch
import torch._functorch.config
import torch._inductor.config
from torch.nn.attention import SDPBackend, sdpa_kernel

from models import unwrapped
from workload import Call, Workload, Wrap, compiles

FLUSH_BYTES = 512 << 20
WARM_UP_ROUNDS, ROUNDS = 3, 21
SLOW_SECONDS, SLOW_ROUNDS = 0.2, 3


def configure() -> None:
    os.environ["FLASH_ATTENTION_CUTE_DSL_CACHE_ENABLED"] = "1"
    # A backward pass that is timed alone runs many times on one graph.
    torch._functorch.config.donated_buffer = False
    # Every process tunes its kernels afresh, so none inherits a choice made on a busy GPU.
    torch._inductor.config.autotune_local_cache = False
    torch.set_default_device("cuda")
    torch.set_default_dtype(torch.bfloat16)
    torch.cuda.set_stream(torch.cuda.Stream())  # the default stream can't be captured


def traceable_unflatten(x: torch.Tensor, dim: int, sizes: tuple[int, ...]) -> torch.Tensor:
    """Under a default device, torch.compile breaks its graph at the method, but not at this."""
    return torch.unflatten(x, dim, sizes)


@contextmanager
def executing(executor: str) -> Iterator[Wrap]:
    torch.compiler.reset()
    torch.cuda.empty_cache()
    mode = "max-autotune-no-cudagraphs" if "tuned" in executor else None
    attention = SDPBackend.FLASH_ATTENTION if "flash" in executor else SDPBackend.CUDNN_ATTENTION
    whole = patch.object(torch.Tensor, "unflatten", traceable_unflatten)
    with sdpa_kernel(attention), whole if "whole" in executor else nullcontext():
        yield partial(torch.compile, dynamic=False, mode=mode) if compiles(executor) else unwrapped


def free_memory() -> None:
    torch.compiler.reset()
    gc.collect()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()


def describe(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:240]


class Stopwatch:
    def __init__(self) -> None:
        configure()
        self.stream = torch.cuda.current_stream()
        self.flush = torch.ones(FLUSH_BYTES // 4, dtype=torch.float32)

    def time_round(self, call: Call) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.flush.sum()
        start.record()
        call()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3

    def measure(self, workload: Workload, executor: str) -> list[float]:
        """The seconds of each round."""
        with executing(executor) as wrap:
            call = workload.built_for(executor, wrap)
            call()
            if self.time_round(call) > SLOW_SECONDS:
                return [self.time_round(call) for _ in range(SLOW_ROUNDS)]
            if not executor.endswith("_synced"):  # a graph can't hold a wait for the device
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, stream=self.stream):
                    call()
            timed = call if executor.endswith("_synced") else graph.replay
            rounds = [self.time_round(timed) for _ in range(WARM_UP_ROUNDS + ROUNDS)]
            return rounds[WARM_UP_ROUNDS:]
