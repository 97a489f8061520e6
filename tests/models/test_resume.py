"""A run that stops, and goes on, gives what one that never stopped does."""

import os
import re
import shutil
import signal
import subprocess
import time

import pytest
import tiny
from tiny import contents

# Five in batches of two, so that a run goes round in the middle of a batch.
SEQUENCES = tiny.random_ids(24, 17, 9, 24, 13, vocabulary=tiny.VOCABULARY - 1)
OPTIONS = ["--batch", 2, "--rate", 0.003, "--warmup", 3, "--seed", 5]
STATE = "training.state"


def steps_in(output):
    return re.findall(r"step (\d+)/\d+  loss (\S+)  norm (\S+) .*?(skipped)?$", output, re.M)


def saved_step(folder):
    return int(tiny.split((folder / STATE).read_bytes())[0]["__metadata__"]["step"])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def train(run):
    def train(model, *options, sequences=SEQUENCES, status=0):
        return run("train", model, sequences, *OPTIONS, *options, status=status)

    return train


@pytest.fixture
def start(tool, tmp_path):
    """Starts an endless run, and gives the process and its first steps' lines."""
    processes = []

    def start(model, *options, steps=2, launcher=()):
        tokens = tiny.write_tokens(tmp_path / "tokens", SEQUENCES)
        command = [*launcher, tool, "train", model, tokens, *OPTIONS, "--steps", 10**9, *options]
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
        processes.append(process)
        return process, "".join(process.stdout.readline() for _ in range(steps))

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def check_it_goes_on(train, out, tmp_path):
    def check(model, *options):
        done, whole = saved_step(out), tmp_path / "whole"
        options = [*options, "--steps", done + 3]
        expected = steps_in(train(model, *options, "--out", whole))
        assert steps_in(train(model, *options, "--out", out, "--resume")) == expected[done:]
        assert contents(out) == contents(whole)

    return check


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_saves_the_last_whole_step(start, check_it_goes_on, gpt2, out, number):
    process, output = start(gpt2, "--out", out, launcher=["env", "--default-signal"])
    process.send_signal(number)
    process.send_signal(number)  # impatience loses nothing
    output += process.stdout.read()
    assert process.wait() == 128 + number and saved_step(out) == len(steps_in(output))
    if number == signal.SIGINT:
        check_it_goes_on(gpt2)


def test_the_end_of_a_pipe_is_an_interrupt(start, gpt2, out):
    process, _ = start(gpt2, "--out", out)
    process.stdout.close()
    assert process.wait() == 128 + signal.SIGPIPE and saved_step(out) >= 2


def test_nohup_is_heeded(start, gpt2, out):
    process, _ = start(gpt2, "--out", out, launcher=["nohup"])
    process.send_signal(signal.SIGHUP)
    process.send_signal(signal.SIGTERM)
    process.stdout.read()
    assert process.wait() == 128 + signal.SIGTERM


def test_save_every_outlives_a_kill_and_the_next_run_tidies_up(
    start, check_it_goes_on, gpt2, out, tmp_path
):
    process, _ = start(gpt2, "--out", out, "--save-every", 2, steps=5)
    while True:  # until it is caught while saving
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        if list(tmp_path.glob("out.*/new")):
            break
        process.send_signal(signal.SIGCONT)
        time.sleep(0.002)
    process.kill()
    process.wait()
    assert saved_step(out) >= 4 and saved_step(out) % 2 == 0
    check_it_goes_on(gpt2)
    assert not list(tmp_path.glob("out.*"))


def test_a_run_outlasts_the_folder_that_it_started_from(start, gpt2, out):
    (gpt2 / "tokenizer.json").write_text("{}")
    process, _ = start(gpt2, "--out", out)
    shutil.rmtree(gpt2)
    process.terminate()
    assert "saved" in process.stdout.read() and contents(out)["tokenizer.json"] == b"{}"


def test_master_weights_and_skipped_steps_carry_over(train, llama, out, tmp_path):
    tiny.spoil_last_id(llama, 3000)
    spoiled = [*SEQUENCES, SEQUENCES[0], [tiny.VOCABULARY - 1, *SEQUENCES[1]], *SEQUENCES]

    def steps(*options, status=0):
        options = ["--dtype", "f16", "--rate", 1e-5, *options]
        return train(llama, *options, sequences=spoiled, status=status)

    expected = steps_in(steps("--steps", 6, "--out", tmp_path / "whole"))
    assert [step for step, *_, skipped in expected if skipped] == ["4"]
    assert "may have diverged; the model is in" in steps("--steps", 4, "--out", out, status=1)
    assert steps_in(steps("--steps", 6, "--out", out, "--resume")) == expected[4:]
    assert contents(out) == contents(tmp_path / "whole")

    assert "left as it was" in steps("--steps", 4, "--out", out, "--overwrite", status=1)
    (rescued,) = tmp_path.glob("out.rescued-*")
    assert (saved_step(out), saved_step(rescued)) == (6, 4)


def test_a_saved_run_may_be_the_folder(train, gpt2, out, tmp_path):
    expected = steps_in(train(gpt2, "--steps", 4))
    train(gpt2, "--steps", 1, "--out", out)
    assert steps_in(train(out, "--steps", 2, "--resume", "--out", out)) == expected[1:2]
    for steps in 3, 4:  # from `out`, and then from where that was saved
        output = train(out, "--steps", steps, "--resume", "--out", tmp_path / "next")
        assert steps_in(output) == expected[steps - 1 : steps]
    assert steps_in(train(gpt2, "--resume", "--out", out)) == [] and saved_step(out) == 2


def test_another_run_is_refused(train, gpt2, llama, out):
    assert "no run to resume" in train(gpt2, "--out", out, "--resume", status=1)
    train(gpt2, "--steps", 2, "--out", out)
    before = contents(out)

    def refusal(*options, model=gpt2, **keywords):
        return train(model, "--out", out, "--resume", *options, status=1, **keywords)

    assert "--rate is 0.001, but in the saved run it was 0.003" in refusal("--rate", 0.001)
    for change in "dtype=bf16", "batch=3", "length=8", "warmup=0", "decay=0", "clip=2", "seed=6":
        assert f"--{change.split('=')[0]}" in refusal(f"--{change}")
    assert "--no-dropout is on" in refusal("--no-dropout")
    assert "the saved run has taken 2" in refusal("--steps", 1)
    assert "other tokens" in refusal(sequences=SEQUENCES[::-1])
    assert "started from another model" in refusal(model=llama)
    assert "--gradients saves the first step's" in refusal("--gradients", out.with_name("g"))
    assert "--resume goes on from its run" in train(gpt2, "--out", out, status=1)
    assert contents(out) == before

    state = before[STATE]
    (out / STATE).write_bytes(state.replace(b'_state":"1"', b'_state":"2"'))
    assert "this tern-lm reads version 1" in refusal()
    (out / STATE).write_bytes(state[:-1])
    assert f"{STATE} is truncated" in refusal()
    (out / STATE).write_bytes(state)
    shutil.copy(gpt2 / tiny.WEIGHTS, out)
    assert "changed after they were saved" in refusal()
