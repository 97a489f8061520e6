"""An accelerated model learns as the plain one does. Run as a script, this is one of two ranks."""

import os
import sys

import pytest
import torch
import torch.distributed as dist
import transformers

import tern.torch as T
from families import assert_same, batch, build, calls_in, mostly_full, pair, step
from support import DEVICE, full, run_two_ranks, two_ranks


def with_lora(model, targets):
    import peft

    torch.manual_seed(0)
    options = dict(r=4, init_lora_weights=False, fan_in_fan_out=model.config.model_type == "gpt2")
    config = peft.LoraConfig(task_type="CAUSAL_LM", target_modules=targets, **options)
    return peft.get_peft_model(model, config)


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("family", mostly_full("llama"))
def test_lora_before_or_after(family, is_first):
    eager = with_lora(build(family), "all-linear")
    if is_first:
        ours = T.accelerate(with_lora(build(family), "all-linear"))
    else:
        ours = with_lora(T.accelerate(build(family)), "all-linear")
    inputs = batch("right")
    assert_same(step(ours, **inputs), step(eager, **inputs))
    calls = dict(calls_in(ours, **inputs))
    assert calls["tern::linear_cross_entropy"][0].shape[0] == inputs["attention_mask"].sum()
    assert {"tern::norm", "tern::attention"} <= calls.keys()
    merged = [model.merge_and_unload() for model in (ours, eager)]
    assert_same(*([model(**batch()).logits] for model in merged))
    assert "tern::after_attention" in dict(calls_in(merged[0], **batch()))


@pytest.mark.parametrize("targets", [["q_proj", "v_proj"], ["lm_head"]], ids=str)
def test_lora_on_some_layers_with_checkpointing(targets):
    models = [with_lora(model, targets) for model in pair("qwen3")]
    models[0].gradient_checkpointing_enable()
    assert_same(*(step(model, **batch("right")) for model in models))


@pytest.mark.parametrize("bf16", [False, pytest.param(True, marks=full)])
def test_trainer_with_accumulation_logs_eagers_losses(tmp_path, bf16):
    rows = batch("right", samples=4)
    data = [{name: x[i].cpu() for name, x in rows.items()} for i in range(4)]

    def losses(model, size):
        arguments = transformers.TrainingArguments(
            tmp_path,
            per_device_train_batch_size=size,
            gradient_accumulation_steps=4 // size,
            max_steps=3,
            learning_rate=0.1,
            optim="sgd",
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            bf16=bf16,
            use_cpu=DEVICE.type == "cpu",
        )
        trainer = transformers.Trainer(model, arguments, train_dataset=data)
        trainer.train()
        logged = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
        return [torch.tensor(logged), torch.tensor(trainer.predict(data).predictions)]

    ours, eager = pair()
    assert_same(losses(ours, 2), losses(eager, 4), 2**-5 if bf16 else 1e-4)


def follows_one_rank(wrap):
    whole, shared = build(), wrap(build(attention="sdpa"))
    optimizers = torch.optim.AdamW(whole.parameters(), 0.01), T.AdamW(shared.parameters(), 0.01)
    inputs = batch("right", samples=4)
    count = (inputs["labels"][:, 1:] != -100).sum()
    mine = {name: x.chunk(2)[dist.get_rank()] for name, x in inputs.items()}
    for _ in range(3):
        expected, out = whole(**inputs), shared(**mine, num_items_in_batch=count / 2)
        for one, optimizer in zip((expected, out), optimizers, strict=True):
            one.loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        assert out.logits.elements is None and out.logits.head.tokens is not None
        loss, is_token = out.loss.detach() / 2, mine["attention_mask"].bool()
        dist.all_reduce(loss)
        logits = expected.logits.chunk(2)[dist.get_rank()]
        assert_same([loss, out.logits[is_token]], [expected.loss, logits[is_token]], 1e-3)


def sharded(model):
    from torch.distributed.fsdp import fully_shard

    mesh = dist.init_device_mesh("cpu", (2,))
    for part in *model.model.layers, model:
        fully_shard(part, mesh=mesh, reshard_after_forward=True)
    return model


@two_ranks
def test_two_ranks_give_the_losses_of_one(tmp_path):
    run_two_ranks(__file__, tmp_path)


def main(store, rank):
    dist.init_process_group("gloo", store, rank=int(rank), world_size=2)
    ddp = torch.nn.parallel.DistributedDataParallel
    follows_one_rank(lambda model: ddp(T.accelerate(model)))
    follows_one_rank(lambda model: T.accelerate(ddp(model, find_unused_parameters=True)))
    follows_one_rank(lambda model: sharded(T.accelerate(model)))
    follows_one_rank(lambda model: T.accelerate(sharded(model)))
    dist.barrier()
    os._exit(0)  # since Gloo's threads now and then abort an ordinary exit


if __name__ == "__main__":
    main(*sys.argv[1:])
