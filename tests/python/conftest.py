import os

import pytest
import torch

import tern.torch as T

os.environ["HF_HUB_OFFLINE"] = "1"  # some default configs would fetch a backbone's
torch.backends.cudnn.allow_tf32 = False  # which would magnify a difference in the last bit


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def kernel_calls(monkeypatch):
    """The fields of each tern_attention_args from now on, but for those that are None."""
    calls = []
    for module in (T._attention_ops, T._plain_attention):

        def note(*arguments, make=module._fields):
            fields = make(*arguments)
            calls.append({name: x for name, x in fields.items() if x is not None})
            return fields

        monkeypatch.setattr(module, "_fields", note)
    return calls
