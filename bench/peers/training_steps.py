"""One process's share of training.py: a model, run one way."""

import gc
import statistics
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from training_models import FIRST_TOKEN, build, device_for
from training_plan import MODELS, TINY, TINY_EXPERTS, Config, Job, describe, with_layers

SAMPLES, LENGTH, SHORT = 4, 2048, 512
UNPADDED = (2048, 1536, 1024, 472)  # 62% of the batch
DOCUMENTS = (3008, 2048, 1200, 896, 592, 320, 128)  # as many tokens, and about as much attention
PROMPT, NEW_TOKENS = 128, 32
TINY_DIVISOR = 8
IGNORED = -100
TOP_KERNELS = 25

Step = Callable[[], Tensor | None]
"""Gives the loss, if it has one."""

is_warming = False


class Compiled(Exception):
    """Ends a step before a kernel runs, as Inductor would tune it on a device that others use."""


def inductor(graph: torch.fx.GraphModule, examples: list[Tensor]) -> Callable[..., Any]:
    compiled = torch._dynamo.lookup_backend("inductor")(graph, examples)

    def run(*inputs: Tensor) -> Any:
        if is_warming:
            raise Compiled
        return compiled(*inputs)

    return run


def forward_of(model: Any, way: str) -> Callable[..., Any]:
    """May change the model."""
    if way.startswith("tern"):
        import tern.torch

        tern.torch.accelerate(model, fp8=way == "tern_fp8")
    elif way == "eager_experts":
        model.set_experts_implementation("eager")
    elif way == "compile":
        import torch._functorch.config as functorch
        import torch._inductor.config as inductor_config

        functorch.force_non_lazy_backward_lowering = True  # so that warming compiles it too
        inductor_config.compile_threads = 4  # other processes compile beside this one
        return torch.compile(model, backend=inductor, dynamic=False)
    elif way.startswith("liger"):
        from liger_kernel.backends.dispatch import set_impl
        from liger_kernel.transformers import _apply_liger_kernel_to_instance

        if way == "liger_triton":
            set_impl("nvidia-triton")
        _apply_liger_kernel_to_instance(model)
        if way != "liger":
            return partial(model, chunk_mem_const=8)
    return model


def batch_of(case: str, vocabulary: int, divisor: int) -> dict[str, Tensor]:
    shapes = dict(packed=(1, sum(DOCUMENTS)), short=(1, SHORT), generate=(1, PROMPT))
    samples, length = shapes.get(case, (SAMPLES, LENGTH))
    torch.manual_seed(0)
    tokens = torch.randint(FIRST_TOKEN, vocabulary, (samples, length // divisor))
    if case == "generate":
        return dict(input_ids=tokens, attention_mask=torch.ones_like(tokens))
    if case == "padded":
        mask = torch.arange(length // divisor) < torch.tensor(UNPADDED)[:, None] // divisor
        labels = tokens.where(mask, IGNORED)
        return dict(input_ids=tokens * mask, attention_mask=mask.long(), labels=labels)
    if case == "packed":
        positions = torch.cat([torch.arange(size // divisor) for size in DOCUMENTS])[None]
        labels = tokens.where(positions > 0, IGNORED)
        return dict(input_ids=tokens, position_ids=positions, labels=labels)
    return dict(input_ids=tokens, labels=tokens)


def step_of(model: Any, forward: Callable[..., Any], case: str, is_tiny: bool) -> Step:
    divisor = TINY_DIVISOR if is_tiny else 1
    batch = batch_of(case, model.config.vocab_size, divisor)
    batch = {name: x.to(model.device) for name, x in batch.items()}
    model.train(case != "generate")
    model.zero_grad()

    def fresh() -> dict[str, Tensor]:
        """As from a loader, so that nothing learned about one step's tensors serves the next."""
        return {name: x.clone() for name, x in batch.items()}

    def generate() -> None:
        count = NEW_TOKENS // divisor
        options = dict(min_new_tokens=count, max_new_tokens=count, do_sample=False)
        model.generate(**fresh(), **options, disable_compile=True)

    def learn() -> Tensor:
        model.zero_grad()
        loss = forward(**fresh(), use_cache=False).loss
        loss.backward()
        return loss.detach()

    return generate if case == "generate" else learn


def config_of(job: Job) -> Config:
    config = MODELS[job.model]
    if job.is_tiny:
        config = with_layers(config | TINY | (TINY_EXPERTS if "num_experts" in config else {}), 2)
    return config


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def warm(job: Job) -> str:
    """Compiles the job's kernels in little of the device's memory. Says what it runs on."""
    global is_warming
    device, is_warming = device_for(job.is_tiny), True
    try:
        take_first_steps(job, device)
    finally:
        is_warming = False
        free_memory()
    name = "the CPU" if job.is_tiny else torch.cuda.get_device_name()
    return f"torch {torch.__version__}, transformers {transformers.__version__}: {name}"


def take_first_steps(job: Job, device: torch.device) -> None:
    config = config_of(job) if job.way == "compile" else with_layers(config_of(job), 2)
    if job.way in (
        "sdpa",
        "eager_experts",
    ):  # which only have libraries to load, and would hold every logit
        config = config | dict(vocab_size=TINY["vocab_size"])
    model = build(config, device)
    forward = forward_of(model, job.way)
    if job.way.startswith("tern"):
        import tern.torch

        with tern.torch.preparing():
            for case in job.cases:
                step_of(model, forward, case, job.is_tiny)()
    for case in job.cases:
        with suppress(Compiled):
            step_of(model, forward, case, job.is_tiny)()


def measure(job: Job, rounds: int, with_profile: bool, folder: Path | None) -> dict[str, float]:
    """Prints a line for each case, and gives the seconds of those that ran."""
    try:
        return measure_cases(job, rounds, with_profile, folder)
    finally:
        free_memory()


def measure_cases(
    job: Job, rounds: int, with_profile: bool, folder: Path | None
) -> dict[str, float]:
    device, medians = device_for(job.is_tiny), {}
    model = build(config_of(job), device)
    forward = forward_of(model, job.way)
    for case in job.cases:
        name = f"{job.model}/{case}/{job.way}"
        try:
            step = step_of(model, forward, case, job.is_tiny)
            medians[case] = time_row(name, step, device, rounds)
            kernels = kernels_of(step, device) if with_profile or folder else []
            if with_profile:
                print_profile(kernels, medians[case])
            if folder:
                write_launches(kernels, folder / f"{name.replace('/', '-')}.txt")
        except Exception as error:
            print(f"{name} failed: {describe(error)}", flush=True)
    return medians


def seconds_of(step: Step, device: torch.device) -> float:
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    start = time.perf_counter()
    step()
    synchronize()
    return time.perf_counter() - start


def time_row(name: str, step: Step, device: torch.device, rounds: int) -> float:
    loss = step()
    if loss is not None:  # the allocator settles in a second step
        step()
    if is_gpu := device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    gc.freeze()  # or a collection of PyTorch's own objects would land in some round
    try:
        times = [seconds_of(step, device) for _ in range(rounds)]
    finally:
        gc.unfreeze()
    median = statistics.median(times)
    line = f"{name:38}{median * 1e3:9.1f}{(max(times) - min(times)) / median:8.1%}"
    line += f"{torch.cuda.max_memory_allocated() / 1e9:9.2f}" if is_gpu else f"{'':9}"
    print(line + ("" if loss is None else f"{float(loss):9.4f}"), flush=True)
    return median


def kernels_of(step: Step, device: torch.device) -> list[Any]:
    """The profiler's events, in order."""
    kind = device.type.upper()
    activities = [getattr(torch.profiler.ProfilerActivity, kind)]
    with torch.profiler.profile(activities=activities, acc_events=True) as profile:
        seconds_of(step, device)
    kernels = [event for event in profile.events() if event.device_type.name == kind]
    if not kernels:
        raise RuntimeError("the profiler saw no kernel")
    return sorted(kernels, key=lambda kernel: kernel.time_range.start)


def write_launches(kernels: list[Any], path: Path) -> None:
    """Each one's start and length, in microseconds."""
    spans, origin = [(k.time_range, k.name) for k in kernels], kernels[0].time_range.start
    lines = (f"{s.start - origin:10.1f} {s.elapsed_us():8.1f} {name[:110]}\n" for s, name in spans)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(lines))


def print_profile(kernels: list[Any], seconds: float) -> None:
    """The idle share is of `seconds`, a step without the profiler, which slows the host."""
    totals: Counter[str] = Counter()
    busy = end = 0.0
    for kernel in kernels:
        span = kernel.time_range
        totals[kernel.name] += span.elapsed_us()
        busy += max(span.end - max(span.start, end), 0)
        end = max(end, span.end)
    calls = Counter(kernel.name for kernel in kernels)
    idle = max(1 - busy / 1e6 / seconds, 0)
    print(f"    {len(kernels)} kernels in {busy / 1e3:.1f} ms; the device idles {idle:.1%}")
    for name, microseconds in totals.most_common(TOP_KERNELS):
        print(f"    {microseconds / 1e3:8.2f} ms {calls[name]:5} x {name[:110]}", flush=True)
