"""With attn_implementation="tern", every model gives eager's result or is refused by cause.

That is at every position, but for the padding of models that are listed as ignoring it. Gradients
are those of a loss over the other tokens.

Each test's `outcome` property, in pytest's --junitxml, says which.
"""

import re

import pytest
import transformers

import tern.torch as T
from support import IS_FULL
from tern.torch._masks import IGNORING_PADDING
from tiny_models import MODEL_TYPES, Unbuildable, assert_same_results, tinies

pytestmark = pytest.mark.filterwarnings("ignore")

# One of each way that models treat their masks.
BY_DEFAULT = ("bart", "bert", "bloom", "git", "mistral", "phi4_multimodal_vision", "whisper")

# Its speech encoder makes a bool mask. Eager attention adds that as 0 or 1, and so hides nothing.
AGAINST_SDPA = ("seamless_m4t_v2",)

# What Tern lacks. An option that merely isn't known to be harmless is no reason to refuse a model.
REFUSAL = re.compile(
    r"Tern doesn't support (?:attention with )?"
    r"(block_indices|heads of over 512 channels), "
    r"which \w+Att\w+ .*needs"
)


def chosen_when_built(tiny):
    return tiny.build("tern")


def chosen_later(tiny):
    """From eager, since transformers leaves some parts as they were."""
    model = tiny.build("eager")
    model.set_attn_implementation("tern")
    return model


def causes_of_refusal(tiny):
    """Every run that isn't refused must match."""
    reference = tiny.build("sdpa" if tiny.config.model_type in AGAINST_SDPA else "eager")
    causes = set()
    models = [chosen_when_built(tiny), chosen_later(tiny)]
    for name, run in tiny.runs.items():
        expected = run(reference)
        for model in models:
            try:
                assert_same_results(run(model), expected, f"{tiny.kind.__name__}, {name}")
            except NotImplementedError as error:
                refusal = REFUSAL.match(str(error))
                assert refusal, error
                causes.add(refusal[1])
    return causes


@pytest.mark.parametrize("model_type", MODEL_TYPES if IS_FULL else BY_DEFAULT)
def test_model_matches_eager_or_is_refused(model_type, record_property):
    T.register_with_transformers()
    try:
        made = tinies(transformers.CONFIG_MAPPING[model_type])
    except Unbuildable as error:
        assert model_type not in (*BY_DEFAULT, *IGNORING_PADDING), error
        pytest.skip(f"can't be built tiny: {error}")
    if model_type in IGNORING_PADDING:
        assert all({"left, gradients", "right, gradients"} <= one.runs.keys() for one in made)
    causes = set().union(*map(causes_of_refusal, made))
    record_property("outcome", f"refused: {', '.join(sorted(causes))}" if causes else "equal")
    assert not (causes and model_type in BY_DEFAULT)
