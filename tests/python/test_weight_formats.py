"""Each library's own files give that library's results. checkpoints/write.py has made them."""

import json
from pathlib import Path

import pytest
import torch
from safetensors import safe_open

import tern
import tern.torch as T
from support import DEVICE, TOLERANCES

FOLDER = Path(__file__).parent / "checkpoints"
NAMES = sorted(path.stem for path in FOLDER.glob("*.safetensors"))


def read(name):
    with safe_open(FOLDER / f"{name}.safetensors", "pt") as file:
        tensors = {key: file.get_tensor(key).to(DEVICE) for key in file.keys()}  # noqa: SIM118
        config = json.loads(file.metadata()["config"])
    return tensors, config, tensors.pop("x"), tensors.pop("y").float()


@pytest.mark.parametrize("name", NAMES)
def test_layer_gives_its_librarys_result_before_and_after_being_stored(name):
    tensors, config, x, y = read(name)
    weight = T.import_weight(tensors, config)
    bound = TOLERANCES[x.dtype] * float(y.abs().max())
    torch.testing.assert_close(T.linear(x, weight).float(), y, rtol=0, atol=bound)
    before = weight.dequantize()
    weight.load_state_dict(weight.state_dict())
    assert torch.equal(weight.dequantize(), before)


def test_every_format_has_files():
    assert len(NAMES) == 16


@pytest.mark.parametrize("name", ["gptqmodel_v1", "gptqmodel_v1_int8"])
def test_zero_point_of_0_leaves_its_neighbours_theirs(name):
    tensors, config, _, _ = read(name)
    zeros = T.import_weight(tensors, config).state_dict()["zero_point"].int() + 2 ** (
        config["bits"] - 1
    )
    assert zeros.any(1).logical_not().nonzero().flatten().tolist() == [2, 3, 7, 16, 23]


def test_what_would_only_cost_time_is_dropped():
    state = T.import_weight(*read("gptqmodel_v1_symmetric")[:2]).state_dict()
    assert state.keys() == {"format", "values", "scale"}
    assert "group_index" not in T.import_weight(*read("gptqmodel_v1")[:2]).state_dict()


def cut(name, *index):
    return lambda tensors, config: tensors.update({name: tensors[name][index]})


def configured(**fields):
    return lambda tensors, config: config.update(fields)


ALL, FIRST = slice(None), slice(1)
FAULTS = [
    ("awq", configured(group_size=128), r"scales has shape \[5, 32\].*group size is 128"),
    ("awq", configured(version="gemv"), "AWQ in the version 'gemv'"),
    ("awq", configured(quant_method="hqq"), "quant_method is 'hqq'"),
    ("awq", cut("qzeros", slice(4)), r"zero_point has shape \[4, 4\]; expected \[5, 4\]"),
    ("awq", lambda tensors, _: tensors.pop("scales"), "has no scales"),
    ("awq", lambda tensors, _: tensors.update(hadamard=None), "doesn't know hadamard"),
    ("gptqmodel_v1", cut("qzeros", ALL, slice(3)), "reads 4 and 8 bits"),
    ("gptqmodel_v1", cut("scales", ALL, slice(31)), r"scale has shape \[3, 31\]"),
    ("gptqmodel_v1", cut("scales", FIRST), r"scales has shape \[1, 32\]"),
    ("gptqmodel_v1", configured(checkpoint_format="marlin"), "format 'marlin'"),
    ("gptqmodel_v2_reordered", lambda tensors, _: tensors.pop("g_idx"), "has no g_idx"),
    ("gptqmodel_v2_reordered", lambda t, _: t["g_idx"].clamp_(max=3), "group_index"),
    ("compressed_tensors_int4", cut("weight_scale", ALL, slice(4)), r"shape \[32, 4\].*size is 32"),
    ("compressed_tensors_int4", cut("weight_scale", ALL, FIRST), r"shape \[32, 1\].*size is 32"),
    ("compressed_tensors_int4", cut("weight_scale", FIRST), r"shape \[1, 5\]; for 32 outputs"),
    ("compressed_tensors_int4", configured(transform_config=dict(a=1)), "transforms"),
    (
        "compressed_tensors_int4_zeros",
        lambda t, _: t.pop("weight_zero_point"),
        "no weight_zero_point",
    ),
    ("fine_grained_f32", configured(weight_block_size=[128, 64]), "group size is 64"),
    ("fine_grained_ue8m0", cut("weight_scale_inv", FIRST), r"shape \[1, 1\]; for 256 outputs"),
]


@pytest.mark.parametrize(("name", "damage", "message"), FAULTS)
def test_what_is_wrong_is_named(name, damage, message):
    tensors, config, _, _ = read(name)
    damage(tensors, config)
    with pytest.raises((ValueError, NotImplementedError, tern.Error), match=message):
        T.import_weight(tensors, config)
