"""Kernels that are packed for an absent chip, on a fake H100 whose kernels do nothing."""

import os
from pathlib import Path

import pytest
import tiny
from folders import change_config

FAKE = Path(os.environ["TERN_FAKE_CUDA"])


@pytest.fixture
def model(tmp_path):
    return tiny.write_llama(tmp_path / "model", max_position_embeddings=4096)


@pytest.fixture
def pack(tern_lm, model, tmp_path):
    """On a machine that has only a compiler."""
    (tmp_path / "compiler").mkdir()
    (tmp_path / "compiler/libnvrtc.so.13").symlink_to(FAKE / "libcuda.so.1")
    environment = os.environ | {"TERN_CUDA_PATH": str(tmp_path / "compiler")}
    return lambda *options: tern_lm(
        "pack", model, "--out", tmp_path / "pack", *options, env=environment
    )


@pytest.fixture
def generate(tern_lm, model, tmp_path, tool):
    """On one that has only a driver: what passes for its NVRTC is another library."""
    host = tmp_path / "host"
    host.mkdir()
    (host / "libcuda.so.1").symlink_to(FAKE / "libcuda.so.1")
    (host / "libnvrtc.so.12").symlink_to(Path(tool).with_name("libtern.so"))
    places = {"TERN_CUDA_PATH": host, "TERN_PACK_DIR": tmp_path / "pack", "TERN_CACHE_DIR": host}
    environment = os.environ | {name: str(path) for name, path in places.items()}

    def run(lengths, *options):
        tokens = tiny.write_tokens(tmp_path / "tokens", tiny.random_ids(*lengths))
        return tern_lm("generate", model, tokens, "--backend", "cuda", *options, env=environment)

    return run


@pytest.mark.parametrize("weights", ["--dtype=bf16", "--quantize=int4"])
def test_a_pack_serves_any_prompts_with_no_compiler(pack, generate, tmp_path, weights):
    done = pack("--chip", "H100", "--batch", 6, weights)
    assert done.returncode == 0, done.stderr
    before = tiny.contents(tmp_path / "pack")
    for lengths in [1], [17], [250], [3900], [700, 2], [5, 900, 33], [2500] * 5, [40] * 20:
        for sampling in "", "--temperature 0.7", "--temperature 2 --top-k 0 --min-p 0.1":
            options = "--batch", 6, "--max-new-tokens", 150, *sampling.split()
            done = generate(lengths, *options, weights)
            assert done.returncode == 0, done.stderr
    assert tiny.contents(tmp_path / "pack") == before


def test_a_pack_has_the_default_dtypes_of_generate_and_of_converse(pack, generate, model):
    change_config(model, {"dtype": "bfloat16"})
    assert pack("--chip", "h100", "--batch", 1, "--length", 64).returncode == 0
    assert [generate([9], "--dtype", name).returncode for name in ("f32", "bf16", "f16")] == [
        0,
        0,
        1,
    ]


def test_a_kernel_that_the_pack_lacks_is_named(pack, generate):
    assert pack("--chip", "sm_80:108", "--batch", 1).returncode == 0
    message = generate([9]).stderr
    assert "/pack has no usable kernel " in message
    assert "on Fake H100 (sm_90a, 132 multiprocessors)" in message


@pytest.mark.parametrize("chip", ["h1000", "sm_90", "sm_90:0", "sm_91:132", "sm_90:132x"])
def test_an_unknown_chip(pack, tmp_path, chip):
    done = pack("--chip", chip)
    assert done.returncode == 1 and f'chip is "{chip}"; expected a100, ' in done.stderr
    assert not (tmp_path / "pack").exists()


def test_a_pack_that_cannot_be_written(pack, tmp_path):
    (tmp_path / "pack").write_text("mine")
    done = pack("--chip", "h100")
    assert done.returncode == 1 and "cannot make a pack in" in done.stderr
    assert (tmp_path / "pack").read_text() == "mine"
