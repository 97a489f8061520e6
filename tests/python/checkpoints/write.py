"""Writes these files: a layer as each library stores it, with an input and that library's result.

It needs compressed-tensors, gptqmodel, auto-gptq, autoawq and transformers, which the tests don't.
Each file's metadata has its quantization_config, and the version that wrote it.
"""

import importlib.metadata
import importlib.util
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
from safetensors.torch import save_file
from torch import nn


def layer_of(outputs=32, inputs=160, dtype=torch.float16):
    """Some outputs have no negative weight, and so a zero point of 0."""
    torch.manual_seed(0)
    layer = nn.Linear(inputs, outputs, bias=False, dtype=dtype).requires_grad_(False)
    layer.weight.normal_().mul_(torch.rand(outputs, 1) + 0.5).mul_(torch.rand(inputs) / 8)
    for row in 2, 3, 7, 16, 23:
        layer.weight[row].abs_()
    return layer, torch.randn(4, inputs).to(dtype)


def save(name, package, config, tensors, x, y):
    writer = f"{package} {importlib.metadata.version(package)}"
    tensors = {key: one.detach().contiguous() for key, one in (tensors | dict(x=x, y=y)).items()}
    metadata = dict(config=json.dumps(config), writer=writer)
    save_file(tensors, Path(__file__).with_name(f"{name}.safetensors"), metadata)


def compressed_tensors(name, format, shape=(32, 160), **fields):
    from compressed_tensors.compressors import BaseCompressor
    from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme
    from compressed_tensors.quantization.utils import calculate_qparams

    (layer, x), args = layer_of(*shape, torch.bfloat16), QuantizationArgs(**fields)
    rows, columns = args.block_structure or (1, args.group_size or shape[1])
    rows = shape[0] if args.strategy == "tensor" else rows
    parts = [band.split(columns, 1) for band in layer.weight.split(rows)]
    low, high = (
        torch.tensor([[f(p) for p in band] for band in parts]) for f in (torch.min, torch.max)
    )
    scale, zero_point = calculate_qparams(low, high, args)
    if args.strategy == "tensor":
        scale, zero_point = scale.reshape(1), zero_point.reshape(1)
    scheme = QuantizationScheme(targets=["Linear"], weights=args)
    compressor = BaseCompressor.get_value_from_registry(format)
    state = dict(weight=layer.weight, weight_scale=scale, weight_zero_point=zero_point)
    stored = compressor.compress(state, scheme)
    y = x.double() @ compressor.decompress(stored, scheme)["weight"].double().T
    groups = dict(group_0=scheme.model_dump(mode="json"))
    config = dict(quant_method="compressed-tensors", format=format, config_groups=groups)
    save(f"compressed_tensors_{name}", "compressed-tensors", config, stored, x, y.float())


def gptq_rounding(layer, bits, group, is_symmetric, is_reordered):
    """Rounds the layer with AutoGPTQ's quantiser, and gives its scales, zero points and g_idx."""
    from auto_gptq.quantization.quantizer import Quantizer

    index = torch.arange(layer.in_features) // (group if group > 0 else layer.in_features)
    index = index[torch.randperm(len(index))] if is_reordered else index
    found = []
    for one in index.unique():
        quantizer, part = Quantizer(), layer.weight[:, index == one].float()
        quantizer.configure(bits, perchannel=True, sym=is_symmetric)
        quantizer.find_params(part, weight=True)
        layer.weight[:, index == one] = quantizer.quantize(part).half()
        found.append((quantizer.scale, quantizer.zero))
    return *(torch.cat(side, 1) for side in zip(*found, strict=True)), index.int()


def gptq_config(bits, group, is_symmetric, is_reordered):
    return dict(
        quant_method="gptq", bits=bits, group_size=group, sym=is_symmetric, desc_act=is_reordered
    )


def gptqmodel(name, format, bits, group, is_symmetric=False, is_reordered=False):
    from gptqmodel import QuantizeConfig
    from gptqmodel.nn_modules.qlinear.torch import TorchLinear
    from gptqmodel.utils import model

    (layer, x), how = layer_of(), (bits, group, is_symmetric, is_reordered)
    packed = TorchLinear(*how, layer.in_features, layer.out_features)
    packed.pack_original(layer, *gptq_rounding(layer, *how))
    if format == "gptq":
        model.convert_gptq_v2_to_v1_format_module(packed, QuantizeConfig(bits=bits))
    stored = {key: one.clone() for key, one in packed.state_dict().items()}
    if format == "gptq":
        model.convert_gptq_v1_to_v2_format_module(packed, bits, torch.int32)
    packed.post_init()
    config = gptq_config(*how) | dict(checkpoint_format=format)
    save(f"gptqmodel_{name}", "gptqmodel", config, stored, x, packed.eval()(x))


def auto_gptq(name, is_reordered):
    """Its writer loses the zero points that follow a 0 in a word, so here only a word's last is 0.
    The layer that takes a g_idx reads a 0 as 16, so that one gets none.
    """
    from auto_gptq.nn_modules.qlinear import qlinear_cuda, qlinear_cuda_old

    (layer, x), how = layer_of(), (4, 32, False, is_reordered)
    layer.weight[[2, 3, 16, *[7, 23] * is_reordered], ::2] *= -1
    kind = (qlinear_cuda if is_reordered else qlinear_cuda_old).QuantLinear
    packed = kind(4, 32, layer.in_features, layer.out_features, bias=False)
    packed.pack(layer, *gptq_rounding(layer, *how))
    save(f"auto_gptq_{name}", "auto-gptq", gptq_config(*how), packed.state_dict(), x, packed(x))


def awq():
    from awq.modules.linear.gemm import WQLinear_GEMM
    from awq.quantize.quantizer import AwqQuantizer

    (layer, x), settings = layer_of(), SimpleNamespace(group_size=32, zero_point=True, w_bit=4)
    layer.weight.data, scales, zeros = AwqQuantizer.pseudo_quantize_tensor(settings, layer.weight)
    packed = WQLinear_GEMM.from_linear(layer, 4, 32, scales=scales.T.contiguous(), zeros=zeros.T)
    config = dict(quant_method="awq", bits=4, group_size=32, version="gemm", zero_point=True)
    save("awq", "autoawq", config, packed.state_dict(), x, packed(x[None])[0])


def fine_grained(name, shape, **fields):
    from transformers import FineGrainedFP8Config
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    (layer, x), config = layer_of(*shape, torch.bfloat16), FineGrainedFP8Config(**fields)
    layer.weight[128:] *= 3
    layer.weight[:, 128:] *= 5
    owner = SimpleNamespace(quantization_config=config)
    stored = Fp8Quantize(owner).convert({"layer.weight": layer.weight})
    stored = {key.removeprefix("layer."): one for key, one in stored.items()}
    y = x.double() @ Fp8Dequantize(owner).convert(stored)["weight"].double().T
    save(f"fine_grained_{name}", "transformers", config.to_dict(), stored, x, y.float())


if __name__ == "__main__":
    # Its layers work with transformers 5, but its __init__ doesn't.
    sys.modules["auto_gptq"] = importlib.util.module_from_spec(
        importlib.util.find_spec("auto_gptq")
    )
    PACKED, GROUPS = "pack-quantized", dict(strategy="group", group_size=32)
    compressed_tensors("int4", PACKED, num_bits=4, **GROUPS)
    compressed_tensors("int4_zeros", PACKED, (36, 160), num_bits=4, symmetric=False, **GROUPS)
    compressed_tensors("int8_zeros", PACKED, (30, 150), symmetric=False, strategy="channel")
    compressed_tensors("int8_bytes", "int-quantized", strategy="channel")
    compressed_tensors("fp8_tensor", "float-quantized", type="float", strategy="tensor")
    compressed_tensors("fp8_rows", "float-quantized", type="float", strategy="channel")
    BLOCKS = dict(type="float", strategy="block", block_structure=[128, 128])
    compressed_tensors("fp8_blocks", "float-quantized", (136, 144), **BLOCKS)
    gptqmodel("v1", "gptq", 4, 64)
    gptqmodel("v1_int8", "gptq", 8, 32)
    gptqmodel("v1_symmetric", "gptq", 4, -1, is_symmetric=True)
    gptqmodel("v2_reordered", "gptq_v2", 4, 32, is_reordered=True)
    auto_gptq("in_order", False)
    auto_gptq("reordered", True)
    awq()
    fine_grained("f32", (128, 256))
    fine_grained("ue8m0", (256, 128), scale_fmt="ue8m0")
