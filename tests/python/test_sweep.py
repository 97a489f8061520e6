"""With attn_implementation="tern", every model gives eager's result or is refused by cause. After
accelerate, every model gives it.

That is at every position, but for the padding of models that are listed as ignoring it. Gradients
are those of a loss over the other tokens.

Each test's `outcome` property, in pytest's --junitxml, says which.
"""

import re

import pytest
import torch
import transformers

import tern.torch as T
from support import DEVICE, IS_FULL
from tern.torch._masks import IGNORING_PADDING
from tiny_models import MODEL_TYPES, Unbuildable, assert_same_results, floats_in, tinies

pytestmark = pytest.mark.filterwarnings("ignore")

# One of each way that models treat their masks.
BY_DEFAULT = ("bart", "bert", "bloom", "git", "mistral", "phi4_multimodal_vision", "whisper")

# Its speech encoder makes a bool mask. Eager attention adds that as 0 or 1, and so hides nothing.
AGAINST_SDPA = ("seamless_m4t_v2",)

# A leaky ReLU's input is so near 0 that the last bit of PyTorch's LayerNorm changes its slope.
AGAINST_EXACT_NORMS = ("vits",)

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


def reference_for(tiny):
    return tiny.build("sdpa" if tiny.config.model_type in AGAINST_SDPA else "eager")


def causes_of_refusal(tiny):
    """Every run that isn't refused must match."""
    reference, causes = reference_for(tiny), set()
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


def tinies_of(model_type):
    try:
        return tinies(transformers.CONFIG_MAPPING[model_type])
    except Unbuildable as error:
        assert model_type not in (*BY_DEFAULT, *IGNORING_PADDING), error
        pytest.skip(f"can't be built tiny: {error}")


@pytest.mark.parametrize("model_type", MODEL_TYPES if IS_FULL else BY_DEFAULT)
def test_model_matches_eager_or_is_refused(model_type, record_property):
    T.register_with_transformers()
    made = tinies_of(model_type)
    if model_type in IGNORING_PADDING:
        assert all({"left, gradients", "right, gradients"} <= one.runs.keys() for one in made)
    causes = set().union(*map(causes_of_refusal, made))
    record_property("outcome", f"refused: {', '.join(sorted(causes))}" if causes else "equal")
    assert not (causes and model_type in BY_DEFAULT)


def exact_norm(norm, inputs, out):
    x, weight, bias = (one.double() for one in (*inputs, norm.weight, norm.bias))
    return torch.nn.functional.layer_norm(x, norm.normalized_shape, weight, bias, norm.eps).float()


def weights_of_attention(model):
    """If the model runs on tokens alone."""
    tokens = torch.arange(3, 12, device=DEVICE)[None]
    torch.manual_seed(0)
    try:
        with torch.no_grad():
            return list(floats_in(model(input_ids=tokens, output_attentions=True).attentions))
    except Exception:
        return []


@pytest.mark.parametrize("model_type", MODEL_TYPES if IS_FULL else BY_DEFAULT)
def test_model_matches_eager_after_accelerate(model_type, record_property):
    """From the attention that transformers chooses, as users' models are."""
    for tiny in tinies_of(model_type):
        eager, model = reference_for(tiny), T.accelerate(tiny.build(None))
        for norm in eager.modules() if model_type in AGAINST_EXACT_NORMS else ():
            if type(norm) is torch.nn.LayerNorm:
                norm.register_forward_hook(exact_norm)
        report = T.acceleration_report(model)
        if "(attention)" in report.left:  # where transformers' own sdpa may differ from eager
            model = T.accelerate(tiny.build())
        for name, run in tiny.runs.items():
            what, expected = f"{tiny.kind.__name__}, {name}", run(eager)
            try:
                assert_same_results(run(model), expected, what)
            except AssertionError:  # sdpa takes some lack of a mask for causal, and eager doesn't
                assert_same_results(run(model), run(tiny.build("sdpa")), what)
                model = T.accelerate(tiny.build())
                assert_same_results(run(model), expected, what)
        assert_same_results(weights_of_attention(model), weights_of_attention(eager), "weights")
        record_property("replaced", ", ".join(sorted(set(report.replaced.values()))))
        record_property("attention", report.left.get("(attention)", "replaced"))
