"""Gradients with dropout, beside central differences of the loss under the same masks."""

import math
import os

import pytest
import tiny

SEQUENCES = tiny.random_ids(24, 17)
STEP = 0.01
MODELS = {
    "gpt2": (tiny.write_gpt2, {"embd_pdrop": 0.1, "attn_pdrop": 0.3, "resid_pdrop": 0.2}),
    "llama": (tiny.write_llama, {"attention_dropout": 0.3}),
}


def dot(a, b):
    return math.fsum(x * y for x, y in zip(a, b, strict=True))


def unit(vector):
    length = math.sqrt(dot(vector, vector))
    return [x / length for x in vector]


@pytest.mark.parametrize("family", MODELS)
def test_gradients_are_slopes_of_the_loss(tern_lm, tmp_path, family):
    write, rates = MODELS[family]
    model = write(tmp_path / "model", **rates)
    tokens = tiny.write_tokens(tmp_path / "tokens", SEQUENCES)
    tensors = tiny.read_tensors(model)

    def loss(*options):
        done = tern_lm("train", model, tokens, "--seed", 5, *options)
        assert done.returncode == 0, done.stderr
        return tiny.figures("loss", done.stdout)[0]

    def gradients(*options):
        loss("--gradients", tmp_path / "gradients", "--overwrite", *options)
        saved = tiny.read_tensors(tmp_path / "gradients")
        return {k.removeprefix("transformer."): tiny.floats(v) for k, v in saved.items()}

    def loss_after_moving(directions, distance):
        moved = dict(tensors)
        for name, direction in directions.items():
            pairs = zip(tiny.floats(tensors[name]), direction, strict=True)
            moved[name] = tiny.f32(tensors[name][1], [x + distance * d for x, d in pairs])
        tiny.write_tensors(model / tiny.WEIGHTS, moved)
        return loss()

    dropped, plain = gradients(), gradients("--no-dropout")
    assert all(dot(unit(dropped[name]), unit(plain[name])) < 0.99 for name in tensors)
    # A run takes seconds on PoCL, so only the full test moves each tensor alone.
    groups = [[name] for name in tensors] if os.environ.get("TERN_TEST_FULL") else [list(tensors)]
    for group in groups:
        # A random direction has too little slope to measure, and the gradient's own would hide a
        # part that it lacks.
        directions = {
            name: unit([a + b for a, b in zip(dropped[name], plain[name], strict=True)])
            for name in group
        }
        step = STEP / math.sqrt(len(group))
        above, below = (loss_after_moving(directions, distance) for distance in (step, -step))
        slope = sum(dot(dropped[name], directions[name]) for name in group)
        expected = (above - below) / (2 * step)
        print(f"{group[0]}: {slope:.3f}, off by {abs(slope / expected - 1):.1e}")
        assert slope == pytest.approx(expected, rel=1e-3), group
