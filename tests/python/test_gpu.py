"""GPU tensors are used on PyTorch's current stream, and ops can be captured in its graphs."""

import copy

import pytest
import torch

import tern
import tern.torch as T
from cases import BASIC, HEADS, RARE, each
from support import assert_all_near, assert_near, gpu, integers, leaf, randn, result_and_gradients

pytestmark = gpu


def captured(work):
    """The graph, and what `work` gave while it was captured. It runs once before, on its own."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        return graph, work()


def refill(inputs):
    for x in inputs:
        if x.requires_grad:
            x.detach().normal_()


@pytest.mark.parametrize("case", each(BASIC))
def test_op_waits_its_turn_on_a_side_stream(case):
    inputs = case.inputs()
    result_and_gradients(case.on(T), inputs)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        result_and_gradients(case.on(T), inputs)
        torch.cuda._sleep(100_000_000)  # an op on any other stream would see the old inputs
        refill(inputs)
        actual = result_and_gradients(case.on(T), inputs)
    torch.cuda.synchronize()
    assert_all_near(actual, result_and_gradients(case.on(T), inputs))


@pytest.mark.parametrize(
    ("case", "dtype"),
    [
        *(pytest.param(case, torch.float32, id=name) for name, case in BASIC.items()),
        pytest.param(RARE["attention_of_tuned_size"], torch.bfloat16, id="tuned"),
    ],
)
def test_graph_replays_on_new_data(case, dtype):
    inputs = case.inputs(dtype)
    graph, actual = captured(lambda: result_and_gradients(case.on(T), inputs))
    for _ in range(2):
        refill(inputs)
        graph.replay()
        assert_all_near(actual, result_and_gradients(case.on(T), inputs))


def test_each_replay_drops_anew_and_follows_the_seed():
    q = randn(*HEADS)
    graph, out = captured(lambda: T.scaled_dot_product_attention(q, q, q, dropout_p=0.25))

    def replay():
        graph.replay()
        return out.clone()

    torch.manual_seed(1)
    first, second = replay(), replay()
    torch.manual_seed(1)
    assert torch.equal(replay(), first)
    assert not torch.equal(first, second)


def test_replayed_adamw_counts_its_steps_and_reads_its_rate():
    ours = leaf(6, 32)
    theirs = copy.deepcopy(ours)
    ours.grad = theirs.grad = randn(6, 32)
    rate = torch.tensor(0.1, device=ours.device)
    optimizer = T.AdamW([ours], lr=rate)
    graph, _ = captured(optimizer.step)
    twin = torch.optim.AdamW([theirs], lr=0.1)
    twin.step()
    for new_rate in (0.05, 0.02):
        rate.fill_(new_rate)
        twin.param_groups[0]["lr"] = new_rate
        graph.replay()
        twin.step()
    assert_near(ours, theirs)


def test_bad_label_raises_from_a_later_op():
    logits = randn(4, 32)
    loss = T.cross_entropy(logits, integers([0, 32, 1, 2]))
    assert loss.isnan().item()
    with pytest.raises(tern.DeviceDataError, match="labels"):
        T.gelu(logits)


def test_bad_label_in_a_replay_raises():
    logits, labels = randn(4, 32), integers([0, 31, 1, 2])
    graph, _ = captured(lambda: T.cross_entropy(logits, labels))
    labels += 1
    graph.replay()
    with pytest.raises(tern.DeviceDataError, match="labels"):
        T.synchronize()


def test_tensors_on_two_devices_are_refused():
    with pytest.raises(RuntimeError, match="expected all tensors on"):
        T.swiglu(randn(4), torch.ones(4))
