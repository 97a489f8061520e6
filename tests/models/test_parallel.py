"""tern-lm under mpirun, beside one process with the whole batch."""

import math
import os
import signal
import struct
import subprocess
from pathlib import Path

import pytest
import tiny
from tiny import figures

# Of unlike lengths, so that ranks have unlike counts of labels. The second batch goes round.
SEQUENCES = tiny.random_ids(24, 17, 5, 9, 2, 20)
OPTIONS = ["--steps", 3, "--rate", 1e-3, "--warmup", 2, "--clip", 0.5, "--seed", 5]
TOOL = os.path.abspath(os.environ["TERN_LM"])
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_plm": "isolated",
    "ASAN_OPTIONS": "detect_leaks=0",  # Open MPI leaks
}
ON_DOUBLES = {
    "TERN_BACKEND": "hip",
    "TERN_HIP_PATH": os.environ["TERN_HIP_DOUBLE"],
    "LD_LIBRARY_PATH": os.environ["TERN_RCCL_DOUBLE"],
}
only_in_full = pytest.mark.skipif(
    not os.environ.get("TERN_TEST_FULL"), reason="each process takes seconds to start on PoCL"
)


def run(*command, environment=None, text=""):
    command = list(map(str, command))
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    settings = os.environ | SETTINGS | (environment or {})
    with subprocess.Popen(command, env=settings, text=True, **pipes) as process:
        try:
            output = process.communicate(text, timeout=600)
        finally:
            process.terminate()  # mpirun then ends its ranks, which a kill would leave behind
    return subprocess.CompletedProcess(command, process.returncode, *output)


def mpirun(*arguments, **keywords):
    return run(os.environ["TERN_MPIRUN"], *arguments, **keywords)


def complaint(done, status=1):
    assert done.returncode == status, done.stderr
    lines = [line for line in done.stderr.splitlines() if line.startswith("tern-lm: ")]
    (line,) = (line for line in lines if "warning" not in line and " sum with " not in line)
    return line


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    rates = {"embd_pdrop": 0.1, "attn_pdrop": 0.3, "resid_pdrop": 0.2}
    return tiny.write_gpt2(tmp_path_factory.mktemp("gpt2"), **rates)


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    return tiny.write_tokens(tmp_path_factory.mktemp("tokens") / "tokens", SEQUENCES)


def values_in(folder):
    tensors = tiny.read_tensors(folder).items()
    return {name.removeprefix("transformer."): tiny.floats(tensor) for name, tensor in tensors}


def train_both_ways(folder, model, tokens, ranks, batch, *options, environment=None):
    """Checks that the ranks do what one process does, and gives their standard error."""

    def train(name, *launcher, source, batch):
        outputs = ["--out", folder / name, "--gradients", folder / f"{name}-gradients"]
        command = [*launcher, TOOL, "train", model, source, "--batch", batch, *OPTIONS, *options]
        done = run(*command, *outputs, environment=environment, text=tokens.read_text())
        assert done.returncode == 0, done.stderr
        return done

    # Alone first, or each rank would compile the same kernels.
    one = train("one", source=tokens, batch=ranks * batch)
    many = train("many", os.environ["TERN_MPIRUN"], "-n", ranks, source="-", batch=batch)
    assert len(many.stdout.splitlines()) == len(one.stdout.splitlines()) == 4
    assert min(figures("norm", one.stdout)) > 0.5, "every step should clip"
    for name in ("loss", "norm"):
        assert figures(name, many.stdout) == pytest.approx(figures(name, one.stdout), rel=1e-5)

    found = values_in(folder / "many-gradients")
    for name, expected in values_in(folder / "one-gradients").items():
        assert found[name] == pytest.approx(expected, abs=1e-5 * max(map(abs, expected))), name
    start, found = values_in(model), values_in(folder / "many")
    for name, expected in values_in(folder / "one").items():
        if name.endswith("c_attn.bias"):  # K's true gradient is 0, so Adam follows rounding noise
            for values in (start[name], found[name], expected):
                del values[tiny.WIDTH : 2 * tiny.WIDTH]
        assert math.dist(found[name], expected) < 1e-3 * math.dist(start[name], expected), name
    return many.stderr


def test_two_ranks_match_one_with_twice_the_batch(tmp_path, gpt2, tokens):
    said = train_both_ways(tmp_path, gpt2, tokens, 2, 2, environment={"TERN_BACKEND": "opencl"})
    assert said.count("sum with MPI") == 1 and "a step has 4 sequences" in said


@pytest.mark.parametrize("target", ["mpirun", "one rank"])
def test_interrupted_ranks_stop_together_and_go_on(tmp_path, gpt2, tokens, target):
    def command(steps, out, *more):
        options = [*OPTIONS, "--batch", 2, "--steps", steps, "--out", tmp_path / out, *more]
        return ["-n", 2, TOOL, "train", gpt2, tokens, *options]

    patient = {"OMPI_MCA_odls_base_sigkill_timeout": "5"}
    launch = list(map(str, [os.environ["TERN_MPIRUN"], *command(10**9, "out")]))
    settings = os.environ | SETTINGS | ON_DOUBLES | patient
    with subprocess.Popen(launch, env=settings, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            ranks = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            os.kill(process.pid if target == "mpirun" else int(ranks[-1]), signal.SIGTERM)
            process.communicate(timeout=600)
        finally:
            process.terminate()
    state = (tmp_path / "out" / "training.state").read_bytes()
    done = int(tiny.split(state)[0]["__metadata__"]["step"])
    whole = mpirun(*command(done + 2, "whole"), environment=ON_DOUBLES)
    resumed = mpirun(*command(done + 2, "out", "--resume"), environment=ON_DOUBLES)
    assert figures("loss", resumed.stdout) == figures("loss", whole.stdout)[-2:], resumed.stderr
    assert tiny.contents(tmp_path / "out") == tiny.contents(tmp_path / "whole")


@only_in_full
def test_a_rank_may_have_an_empty_row_or_no_sequence(tmp_path, gpt2):
    few = tiny.write_tokens(tmp_path / "tokens", SEQUENCES[:5])
    assert "a step has 5 sequences" in train_both_ways(tmp_path, gpt2, few, 4, 2)


@only_in_full
def test_dynamic_rope_follows_the_longest_sequence_of_all_ranks(tmp_path, tokens):
    scaling = {"rope_type": "dynamic", "factor": 4.0}
    llama = tiny.write_llama(
        tmp_path / "llama", max_position_embeddings=8, rope_scaling=scaling, attention_dropout=0.3
    )
    train_both_ways(tmp_path, llama, tokens, 2, 2)


def test_ranks_take_a_gpu_each_and_sum_with_rccl(tmp_path, gpt2, tokens):
    said = train_both_ways(tmp_path, gpt2, tokens, 2, 2, environment=ON_DOUBLES)
    assert "2 ranks on hip:0, hip:1 sum with RCCL" in said


@pytest.mark.parametrize(
    ("ranks", "backend", "expected"),
    [
        (2, "hip:1", "hip:1, hip:1 sum with MPI (ranks 0 and 1 share a GPU)"),
        (3, " HIP, opencl", "hip:0, hip:1, hip:0 sum with MPI (ranks 0 and 2 share a GPU)"),
    ],
)
def test_ranks_that_share_a_gpu_sum_with_mpi(gpt2, tokens, ranks, backend, expected):
    command = [TOOL, "train", gpt2, tokens, "--batch", 2, "--steps", 1, "--backend", backend]
    done = mpirun("-n", ranks, *command, environment=ON_DOUBLES)
    assert done.returncode == 0 and expected in done.stderr, done.stderr


def test_one_rank_without_rccl_has_all_sum_with_mpi(tmp_path, gpt2, tokens):
    (tmp_path / "librccl.so.1").touch()
    command = [TOOL, "train", gpt2, tokens, "--batch", 2, "--steps", 1]
    second = ["env", f"LD_LIBRARY_PATH={tmp_path}", *command]
    done = mpirun("-n", 1, *command, ":", "-n", 1, *second, environment=ON_DOUBLES)
    assert done.returncode == 0 and f"MPI ({tmp_path}/librccl.so.1" in done.stderr, done.stderr


def test_a_failure_inside_rccl_ends_the_ranks_that_wait_in_it(tmp_path, gpt2, tokens):
    command = [TOOL, "train", gpt2, tokens, "--batch", 2, "--out", tmp_path / "out"]
    done = mpirun("-n", 2, *command, environment=ON_DOUBLES | {"RCCL_DOUBLE_FAILING_RANK": "1"})
    assert "rank 1: RCCL cannot sum: unhandled system error" in complaint(done)
    assert not list(tmp_path.iterdir())


def test_all_ranks_skip_a_step_that_one_spoils(tmp_path):
    """Only rank 1's first batch looks up the bad row, and the untied head never meets it."""
    llama = tiny.write_llama(tmp_path / "llama", attention_dropout=0.3)
    tensors, name = tiny.read_tensors(llama), "model.embed_tokens.weight"
    dtype, shape, data = tensors[name]
    tensors[name] = dtype, shape, data[:-4] + struct.pack("<f", math.nan)
    tiny.write_tensors(llama / tiny.WEIGHTS, tensors)
    sequences = tiny.random_ids(*[24] * 12, vocabulary=tiny.VOCABULARY - 1)
    sequences[3][0] = tiny.VOCABULARY - 1
    command = [TOOL, "train", llama, tiny.write_tokens(tmp_path / "tokens", sequences), *OPTIONS]
    many, one = mpirun("-n", 2, *command, "--batch", 2), run(*command, "--batch", 4)
    assert ["skipped" in line for line in many.stdout.splitlines()] == [True, False, False]
    assert figures("loss", many.stdout)[1:] == pytest.approx(figures("loss", one.stdout)[1:], 1e-5)
    assert complaint(many) == complaint(one)


@pytest.mark.parametrize(
    ("first", "second", "status", "expected"),
    [
        ("MODEL TOKENS", "MODEL TOKENS --rate x", 2, "rank 1: --rate is 'x'"),
        ("MODEL absent", "MODEL absent", 1, "absent"),
        ("MODEL TOKENS --out TOKENS", "MODEL TOKENS --out TOKENS", 1, "TOKENS"),
        ("MODEL TOKENS", "absent TOKENS", 1, "rank 1: "),
        ("MODEL TOKENS", "HUGE TOKENS", 1, "rank 1: the model is too large for the device"),
        ("MODEL TOKENS", "MODEL TOKENS --backend opencl:99", 1, "rank 1: tern_device_open"),
        ("MODEL TOKENS", "MODEL TOKENS --steps 9", 1, "different models or options"),
    ],
)
def test_a_failure_on_any_rank_ends_all_with_one_message(
    tmp_path, gpt2, tokens, first, second, status, expected
):
    huge = tiny.write_gpt2(tmp_path / "huge", n_inner=1 << 24, n_embd=1 << 16, n_head=1 << 10)
    paths = {"MODEL": gpt2, "TOKENS": tokens, "HUGE": huge}

    def rank(words):
        return ["-n", 1, TOOL, "train", *(paths.get(word, word) for word in words.split())]

    done = mpirun(*rank(first), ":", *rank(second))
    assert str(paths.get(expected, expected)) in complaint(done, status)
    assert not done.stdout


def test_only_train_runs_as_several_ranks(gpt2, tokens):
    assert "only train" in complaint(mpirun("-n", 2, TOOL, "eval", gpt2, tokens), 2)


def test_a_build_without_mpi_refuses_several_ranks(tmp_path, gpt2, tokens):
    command = [os.environ["TERN_LM_WITHOUT_MPI"], "train", gpt2, tokens, "--out", tmp_path / "out"]
    done = mpirun("-n", 2, *command)
    assert done.returncode == 1 and "this build has no MPI" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_plain_run_does_not_start_mpi(gpt2, tokens):
    broken = ON_DOUBLES | {"OMPI_MCA_pml": "absent"}
    command = [TOOL, "train", gpt2, tokens, "--steps", 1]
    assert mpirun("-n", 2, *command, environment=broken).returncode != 0
    done = run(*command, environment=broken)
    assert done.returncode == 0, done.stderr
