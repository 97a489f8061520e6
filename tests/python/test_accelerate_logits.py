"""With labels, logits are computed only if they are read, and then are what eager's are."""

import copy
import gc
import pickle
import weakref
from contextlib import nullcontext

import pytest
import torch
import torch.nn.functional as F
import transformers

import tern.torch as T
from families import assert_same, batch, build, gradients, ops_in, pair, step


@pytest.mark.parametrize("mode", [nullcontext, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_logits_that_are_not_read_are_not_computed(family, mode):
    model = pair(family)[0].bfloat16()

    def as_trainer_and_ddp_do():
        logits = model(**batch()).logits.float().clone()
        assert logits.shape == (3, 12, 96) and logits.dtype is torch.float32

    with mode():
        ops = ops_in(as_trainer_and_ddp_do)
    assert "tern::linear_cross_entropy" in ops and "tern::linear" not in ops


READS = {
    "arithmetic": lambda x: (x / 2).tanh() * x,
    "a slice": lambda x: x[:, 1:].contiguous(),
    "another shape": lambda x: x.view(3, -1),
    "numpy": lambda x: torch.from_numpy(x.detach().cpu().numpy()),
    "a list": lambda x: torch.tensor(x.tolist()),
    "a pickle": lambda x: pickle.loads(pickle.dumps(x.detach())),
    "a deep copy": lambda x: copy.deepcopy(x.detach()),
    "dlpack": lambda x: torch.from_dlpack(x.detach()),
    "a join": lambda x: torch.cat([x, x]),
    "a loss": lambda x: F.cross_entropy(x.view(-1, 96), batch()["labels"].flatten()),
}


@pytest.mark.parametrize("name", READS)
def test_any_way_to_read_gives_eagers(name):
    assert_same(*([READS[name](model(**batch()).logits)] for model in pair("gemma2")))


def test_logits_print_as_a_tensor():
    assert repr(pair()[0](**batch()).logits).startswith("tensor([[[")


def test_write_reaches_views_but_no_earlier_copy():
    def written(model):
        with torch.no_grad():
            logits = model(**batch()).logits
            view, earlier = logits.view(-1, 96), logits.clone()
            logits[..., 5] = 7
            return [logits, view, earlier]

    assert_same(*map(written, pair()))


class Doubled(torch.autograd.Function):
    forward = backward = staticmethod(lambda ctx, x: 2 * x)


@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_second_loss_on_the_logits_has_its_gradients(family):
    def both(model):
        out = model(**batch())
        (out.loss + Doubled.apply(out.logits).square().mean()).backward()
        return gradients(model)

    assert_same(*map(both, pair(family)))


def test_logits_read_after_the_optimizers_step_are_from_before_it():
    def late(model):
        out = model(**batch())
        out.loss.backward()
        for weight in model.parameters():
            weight.data.add_(1.0)
        return [out.logits]

    assert_same(*map(late, pair()))


def test_logits_of_skipped_padding_come_with_a_warning():
    inputs = batch("right")
    ours, eager = (model(**inputs).logits for model in pair())
    is_token = inputs["attention_mask"].bool()
    with pytest.warns(UserWarning, match="skipped its padding"):
        assert_same([ours[is_token]], [eager[is_token]])
    assert not ours[~is_token].any()


@pytest.mark.parametrize("way", ["no_grad", "eval", "use_cache"])
def test_evaluation_and_a_cache_keep_the_padding(way):
    def outputs(model):
        with torch.set_grad_enabled(way != "no_grad"):
            out = model.train(way != "eval")(**batch("right"), use_cache=way == "use_cache" or None)
        return [out.logits, out.past_key_values.layers[1].keys]

    assert_same(*map(outputs, pair()))


def test_outputs_as_a_tuple_keep_their_places():
    assert_same(*(model(**batch(), return_dict=False)[:2] for model in pair()))


def test_own_loss_function_gets_the_logits():
    models = pair()
    for model in models:
        model.loss_function = lambda logits, **_: logits.logsumexp(-1).mean()
    assert_same(*(step(model, **batch("right")) for model in models))


def test_own_loss_function_keeps_its_gradient_its_state_and_its_head():
    class Damped(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, dx: dx / 10)

    class Own(transformers.LlamaForCausalLM):
        calls = 0

        def loss_function(self, logits, labels, **_):
            self.calls += 1
            loss = F.cross_entropy(Damped.apply(logits).view(-1, 96), labels.flatten())
            return self.calls * loss + self.lm_head.weight.square().mean()

    ours, eager = build(), build()
    ours.__class__ = eager.__class__ = Own
    assert "loss function of its own" in T.acceleration_report(T.accelerate(ours)).left[""]
    for _ in range(2):
        assert_same(step(ours, **batch()), step(eager, **batch()))


@pytest.mark.parametrize(
    "read", [lambda x: x, lambda x: x[:, 1:], lambda x: x.view(-1, 96)], ids=["all", "part", "view"]
)
def test_logits_first_read_in_inference_mode_still_learn(read):
    def learn(model):
        out = model(**batch())
        with torch.inference_mode():
            read(out.logits).argmax(-1)
        (out.loss + out.logits.div_(2)[:, 1:].sin().mean()).backward()
        return gradients(model)

    assert_same(*map(learn, pair()))


def test_logits_made_in_inference_mode_can_be_read_outside_it():
    with torch.inference_mode():
        made = [model(**batch()).logits for model in pair()]
    assert_same(*([x.view(-1, 96) + 0, x[:, -1]] for x in made))


@torch.no_grad()
def test_write_to_the_hidden_states_leaves_the_logits():
    def logits(model):
        out = model(**batch(), output_hidden_states=True)
        out.hidden_states[-1].zero_()
        return [out.logits]

    assert_same(*map(logits, pair()))


def test_outputs_and_model_are_freed_without_the_collector():
    model = pair()[0]
    step(model, **batch())
    gc.disable()
    try:
        out = model(**batch())
        gone = [weakref.ref(x) for x in (out.logits, model, model.lm_head.weight)]
        del out, model
        assert [one() for one in gone] == [None] * 3
    finally:
        gc.enable()
