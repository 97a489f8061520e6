"""What is saved is what was loaded, and nothing that was there is lost."""

import json
import os
import resource
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny
from folders import (
    MISSING,
    NORM,
    STATE,
    change_config,
    change_tensors,
    shard,
)
from tiny import WEIGHTS, contents, read_tensors


@pytest.fixture
def save(tern_lm, tokens):
    """At a rate of 0, what is saved is what was loaded."""

    def run(folder, out, *options, status=0):
        done = tern_lm("train", folder, tokens, "--rate", 0, "--out", out, *options)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.mark.parametrize(
    ("name", "prefix"), [("llama", ""), ("phi3", ""), ("gpt2", "transformer.")]
)
def test_saving_gives_back_what_was_loaded(save, request, tmp_path, name, prefix):
    folder, out = request.getfixturevalue(name), tmp_path / "out"
    change_config(folder, {"torch_dtype": "bfloat16", "note": ["é", 1e-5]})
    (folder / "tokenizer.json").write_bytes(bytes(range(256)) * 300)
    (folder / "README.md").write_text("About the model before it was trained")
    save(folder, f"{out}/")
    assert read_tensors(out) == {prefix + k: v for k, v in read_tensors(folder).items()}
    before, after = contents(folder), contents(out)
    assert set(after) == {"config.json", WEIGHTS, STATE, "tokenizer.json"}
    assert after["tokenizer.json"] == before["tokenizer.json"]
    dtypes = {"dtype": "float32", "torch_dtype": "float32"}
    assert json.loads(after["config.json"]) == json.loads(before["config.json"]) | dtypes


def test_saving_replaces_a_checkpoint_through_a_link(save, llama, tmp_path):
    tensors, link = read_tensors(llama), tmp_path / "latest"
    shard(llama)
    llama.chmod(0o700)
    link.symlink_to(llama)
    save(llama, link, "--overwrite")
    assert link.is_symlink() and llama.stat().st_mode & 0o777 == 0o700
    assert set(contents(llama)) == {"config.json", WEIGHTS, STATE}
    assert read_tensors(llama) == tensors
    assert {path.name for path in tmp_path.iterdir()} == {"llama", "latest", "tokens.txt"}


def test_saving_spares_other_files(save, llama, gpt2, tokens, tmp_path):
    (gpt2 / "notes.txt").write_text("mine")
    other = tmp_path / "other"
    other.mkdir()
    (other / "config.json").write_text("{}")
    before = contents(gpt2), contents(other), tokens.read_text()
    for out, cause in [
        (gpt2, "it holds notes.txt"),
        (other, "neither empty nor a checkpoint"),
        (tokens, "Not a directory"),
        (tmp_path / "absent" / "out", "No such file"),
    ]:
        assert cause in save(llama, out, "--overwrite", status=1).stderr
    assert (contents(gpt2), contents(other), tokens.read_text()) == before


def test_a_save_that_must_fail_is_refused_before_training(save, llama, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    done = save(llama, out, "--gradients", out / "gradients", status=1)
    assert "--out would overwrite" in done.stderr and not done.stdout
    (llama / "tokenizer.json").symlink_to("absent")
    done = save(llama, out, status=1)
    assert "tokenizer.json: No such file" in done.stderr and not done.stdout


@pytest.fixture
def failed_save(save, tokens):
    """Calls `disturb` after the tool's first checks, while it waits for its tokens."""

    def run(folder, out, disturb, *options):
        text = tokens.read_text()
        tokens.unlink()
        os.mkfifo(tokens)

        def feed():
            with tokens.open("w") as pipe:
                disturb()
                pipe.write(text)

        with ThreadPoolExecutor() as pool:
            pool.submit(feed)
            try:
                return save(folder, out, *options, status=1).stderr
            finally:  # frees the feeder, if the tool never read
                os.close(os.open(tokens, os.O_RDONLY | os.O_NONBLOCK))

    return run


def test_a_failed_save_keeps_the_old_checkpoint(failed_save, llama, gpt2, tmp_path):
    before = contents(gpt2), set(tmp_path.iterdir())
    message = failed_save(
        llama, gpt2, lambda: (llama / "tokenizer.json").symlink_to("absent"), "--overwrite"
    )
    assert "tokenizer.json: No such file" in message
    assert (contents(gpt2), set(tmp_path.iterdir())) == before


def test_a_place_taken_during_training_loses_nothing(failed_save, llama, gpt2):
    before = contents(gpt2)
    message = failed_save(llama, gpt2, lambda: (gpt2 / "log").write_text("mine"), "--overwrite")
    assert "it holds log" in message and contents(gpt2) == before | {"log": b"mine"}
    draft = message.split("the new checkpoint is in ")[1].strip()
    assert read_tensors(gpt2.parent / draft) == read_tensors(llama)


def test_a_model_saved_by_another_run_meanwhile_stays(failed_save, llama, gpt2, tmp_path):
    before, out = contents(gpt2), tmp_path / "out"
    message = failed_save(llama, out, lambda: gpt2.rename(out))
    assert "only --overwrite replaces" in message and contents(out) == before
    (rescued,) = tmp_path.glob("out.rescued-*")
    assert read_tensors(rescued) == read_tensors(llama)


@pytest.mark.parametrize(
    "command",
    [
        "train --out gpt2",
        "train --out llama",
        "train --gradients gpt2",
        f"eval --logits gpt2/{WEIGHTS}",
        "eval --logits gpt2/config.json",
    ],
)
def test_only_overwrite_replaces_a_model(tern_lm, llama, gpt2, tokens, tmp_path, command):
    (name, *options), before = command.split(), (contents(llama), contents(gpt2))
    done = tern_lm(name, llama, tokens, *options, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "") and "--overwrite" in done.stderr
    assert (contents(llama), contents(gpt2)) == before
    assert tern_lm(name, llama, tokens, *options, "--overwrite", cwd=tmp_path).returncode == 0
    assert (contents(llama), contents(gpt2)) != before


def modes(*paths):
    return [path.stat().st_mode & 0o777 for path in paths]


def test_what_is_private_stays_so(save, logits, llama, gpt2, tmp_path):
    array = tmp_path / "logits.npy"
    array.touch(0o600)
    logits(llama)
    gpt2.chmod(0o750)
    (gpt2 / WEIGHTS).chmod(0o600)
    (gpt2 / "config.json").chmod(0o664)
    save(llama, gpt2, "--overwrite")
    assert modes(array, gpt2, gpt2 / "config.json") == [0o600, 0o750, 0o664]
    assert modes(gpt2 / WEIGHTS, gpt2 / STATE) == [0o600, 0o600]


def test_a_link_may_lead_to_what_is_yet_to_be(save, logits, llama, tmp_path):
    for link, target in ("logits.npy", "first.npy"), ("latest", "first"):
        (tmp_path / link).symlink_to(target)
    assert logits(llama) == tiny.read_rows(tmp_path / "first.npy")
    save(llama, tmp_path / "latest")
    assert read_tensors(tmp_path / "first") == read_tensors(llama)


def test_a_model_is_saved_though_its_state_has_no_room(tern_lm, gpt2, tokens, tmp_path):
    def limit():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ])
        resource.setrlimit(resource.RLIMIT_FSIZE, (24 << 20, 24 << 20))

    # Weights of 17 MB, which outweigh any file that a compiler writes.
    change_config(gpt2, {"n_positions": 1 << 16})
    change_tensors(gpt2, {"wpe.weight": ("F32", [1 << 16, tiny.WIDTH], bytes(1 << 24))})
    done = tern_lm("train", gpt2, tokens, "--out", tmp_path / "out", preexec_fn=limit)
    assert done.returncode == 1 and "can't be resumed" in done.stderr
    assert set(contents(tmp_path / "out")) == {"config.json", WEIGHTS}
    assert len(read_tensors(tmp_path / "out")) == len(read_tensors(gpt2))


def test_a_live_draft_is_spared_and_a_dead_one_removed(tool, logits, llama, tmp_path):
    many = tiny.write_tokens(tmp_path / "many", tiny.random_ids(*[8] * 20000))
    with subprocess.Popen([tool, "eval", llama, many, "--logits", tmp_path / "logits.npy"]) as slow:
        try:
            while slow.poll() is None and not list(tmp_path.glob("logits.npy.*/new")):
                pass
            slow.send_signal(signal.SIGSTOP)
            logits(llama)
            assert list(tmp_path.glob("logits.npy.*/new"))
        finally:
            slow.kill()
    logits(llama)
    assert not list(tmp_path.glob("logits.npy.*"))


def test_a_swap_that_a_kill_left_halfway_is_undone(save, llama, gpt2, tmp_path):
    before, holder = contents(gpt2), tmp_path / "gpt2.tern-saving-abcdef"
    (holder / "new").mkdir(parents=True)
    (holder / "lock").touch()
    gpt2.rename(holder / "old")
    assert "holds a model" in save(llama, gpt2, status=1).stderr
    assert contents(gpt2) == before and not holder.exists()


def test_weights_that_overflow_in_the_last_step_are_not_saved(save, llama):
    before = contents(llama)
    assert (
        "aren't finite"
        in save(llama, llama, "--overwrite", "--rate", 1e38, "--decay", 100, status=1).stderr
    )
    assert contents(llama) == before


def test_logits_spare_the_models_files(tern_lm, llama, tokens):
    before = contents(llama)
    for name in before:
        done = tern_lm("eval", llama, tokens, "--logits", llama / name)
        assert done.returncode == 1 and "would overwrite" in done.stderr
    assert contents(llama) == before
    for _ in range(2):
        assert tern_lm("eval", llama, tokens, "--logits", llama / "logits.npy").returncode == 0


def test_a_failed_eval_keeps_the_old_logits_behind_a_link(logits, tern_lm, llama, tokens, tmp_path):
    link, target = tmp_path / "logits.npy", tmp_path / "target.npy"
    target.touch()
    link.symlink_to(target)
    expected = logits(llama)
    change_tensors(llama, {NORM: MISSING})
    assert tern_lm("eval", llama, tokens, "--logits", link).returncode == 1
    assert link.is_symlink() and tiny.read_rows(target) == expected
