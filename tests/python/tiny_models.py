"""Every model of transformers at a tiny size, with random weights, and ways to run it.

Nothing here knows a model by name. Sizes are found by the names of a config's fields, and inputs by
those of a method's parameters. What then fails with eager attention is left out.
"""

import copy
import importlib
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import torch
import transformers
from torch.utils._pytree import tree_leaves, tree_map_only
from transformers import CONFIG_MAPPING, PreTrainedConfig, PreTrainedModel
from transformers.models.auto import modeling_auto

from support import DEVICE
from tern.torch._masks import IGNORING_PADDING

MODEL_TYPES = sorted(CONFIG_MAPPING.keys())

# One head size, since each is a kernel to compile.
HEADS, HEAD = 4, 16
WIDTH, VOCABULARY, LAYERS, IMAGE = HEADS * HEAD, 128, 2, 32
BATCH, LENGTH, PADDING = 2, 12, 5
MOST_PARAMETERS = 40_000_000

DEPTH = r"(.*_)?(n|num)_(.*_)?(layers?|blocks)|(en|de)coder_layers|layers|depth"
KV_HEADS, HEAD_SIZE = r".*(key_value|kv)_heads?", r"(.*_)?head_(dim|size)|d_kv|d_head|kv_channels"
INNER = r".*(intermediate|ffn|mlp|inner|_ff|feed_?forward).*(size|dim)|d_ff|dff|[dn]_inner"
VOCABULARIES = r".*vocab(_size.*)?"

# The first pattern that matches a field's name gives its value. None leaves the default.
SIZES = {
    r"num_kv_shared_layers": 0,
    r"mamba_d_ssm": 2 * WIDTH,
    r"index(er)?_kv_heads": 1,
    r"mamba_(d_head|head_dim)": 2 * HEAD,
    r"qk_(rope|nope)_head_dim|rotary_dim": HEAD // 2,
    KV_HEADS: HEADS // 2,
    r"(.*_)?(n|num)_(.*_)?heads?|.*attention_heads": HEADS,
    HEAD_SIZE: HEAD,
    INNER: WIDTH,
    r"(.*_)?(hidden|embed|embedding|model|projection)_(size|dim)|d_model|n_embd|(emb_)?dim": WIDTH,
    r".*_rank|hidden_size_.*|d_latents": 2 * HEAD,
    VOCABULARIES: VOCABULARY,
    r".*experts_per_tok(en)?|moe_(topk|k|top_k)|top_k_experts": 2,
    r"(.*_)?(n|num)_(local_|routed_)?experts": 4,
    r"n_group|topk_group|(mamba_)?n_groups|first_k_dense_replace|n_shared_experts": 1,
    r"sliding_window(_size)?|attention_chunk_size|local_attention|attention_window": 8,
    r"(mamba_)?(chunk_size|d_state)|(ssm_)?state_size": 16,
    r"max_source_positions": 32,
    r"im(a)?g(e)?_size": IMAGE,
    r"patch_size": 8,
    DEPTH: LAYERS,
}

# For fields that are None by default, though a model may need them.
BLANKS = dict(
    pad_token_id=0,
    decoder_start_token_id=1,
    image_token_index=VOCABULARY - 1,
    vocabulary_map={"<image>": VOCABULARY - 1},
    attn_layer_indices=[1],
    default_language="en_XX",
)


@dataclass
class Recipe:
    sizes: dict
    fills_blanks: bool = False
    """Whether sizes that are None by default are set too."""
    mrope_section: list | None = None

    def size_of(self, name):
        return next((size for key, size in self.sizes.items() if re.fullmatch(key, name)), None)


def sizes_but(changes):
    return changes | {key: size for key, size in SIZES.items() if key not in changes}


# Sizes depend on each other in ways that differ from model to model, so these are tried in turn.
UNGROUPED = {KV_HEADS: HEADS}
RECIPES = (
    Recipe(SIZES),
    Recipe(SIZES, mrope_section=[2, 3, 3]),
    Recipe(SIZES, mrope_section=[2, 1, 1]),
    Recipe(sizes_but(UNGROUPED | {"head_dim": HEAD // 2})),
    Recipe(sizes_but({"head_dim": 2 * HEAD})),
    Recipe(SIZES, fills_blanks=True),
    Recipe(sizes_but(UNGROUPED), fills_blanks=True),
    Recipe(sizes_but(UNGROUPED | {DEPTH: None})),
    Recipe(sizes_but({r"im(a)?g(e)?_size|patch_size": None})),
    Recipe(sizes_but({VOCABULARIES: None})),
    Recipe(sizes_but({HEAD_SIZE: None})),
    Recipe({key: SIZES[key] for key in (INNER, VOCABULARIES, DEPTH)}),
    Recipe({}),
)

TASKS = ("CAUSAL_LM", "MASKED_LM", "SEQ_TO_SEQ_CAUSAL_LM", "SPEECH_SEQ_2_SEQ", "IMAGE_TEXT_TO_TEXT")


class Unbuildable(Exception):
    pass


@dataclass
class Tiny:
    kind: type
    config: PreTrainedConfig
    runs: dict[str, Callable]
    """Each takes a model and gives the tensors that it computes, from the same inputs each time."""

    def build(self, attention="eager", device=DEVICE):
        """With the same weights each time, large enough that every layer shows in the result."""
        torch.manual_seed(0)
        model = self.kind._from_config(
            copy.deepcopy(self.config), attn_implementation=attention, dtype=torch.float32
        )
        with torch.no_grad():
            for weight in model.parameters():
                if weight.is_floating_point() and weight.numel():
                    if weight.squeeze().ndim > 1:
                        weight.normal_(0, (weight.numel() / max(weight.shape)) ** -0.5 / 2)
                    else:
                        size = float(weight.nan_to_num_(0, 0, 0).abs().mean())
                        weight.add_(
                            torch.randn_like(weight), alpha=size / 10 if size > 1e-3 else 0.1
                        )
        # Among near ties, the last bit decides which input of a maximum gets the gradient.
        for name, pool in list(model.named_modules()):
            if type(pool) is torch.nn.MaxPool2d:
                shape = pool.kernel_size, pool.stride, pool.padding, pool.ceil_mode
                model.set_submodule(name, torch.nn.AvgPool2d(*shape))
        return model.to(device).eval()


def tinies(config_class):
    """A model for each task that has a head, or else the first that runs, or else its parts."""
    with_heads, others = classes_of(config_class)
    made, errors = [], []
    for kind in [*with_heads, *others[:3]]:
        try:
            if kind in with_heads or not made:
                made.append(tiny(kind))
        except Unbuildable as error:
            errors.append(str(error))
    for part in [] if made else config_class.sub_configs.values():
        if getattr(part, "model_type", None) not in (None, *MODEL_TYPES):
            with suppress(Unbuildable):
                made += tinies(part)
    if not made:
        raise Unbuildable(errors[0] if errors else "no model has this config")
    return made


def classes_of(config_class):
    def named_for(*tables):
        names = [getattr(modeling_auto, t).get(config_class.model_type, []) for t in tables]
        return [getattr(transformers, name, None) for name in tree_leaves(names)]

    def models_among(things):
        return [
            kind
            for kind in dict.fromkeys(filter(inspect.isclass, things))
            if issubclass(kind, PreTrainedModel)
            and kind.config_class is config_class
            and kind.forward is not torch.nn.Module.forward
        ]

    try:
        module = importlib.import_module(
            config_class.__module__.replace("configuration", "modeling")
        )
    except ImportError as error:
        raise Unbuildable(first_line(error)) from error
    with_heads = models_among(named_for(*(f"MODEL_FOR_{task}_MAPPING_NAMES" for task in TASKS)))
    others = models_among([*named_for("MODEL_MAPPING_NAMES"), *vars(module).values()])
    return with_heads, [kind for kind in others if kind not in with_heads]


def tiny(kind, **fields):
    """A model of this class, with these fields in its config."""
    errors, tried = [], []
    is_causal = kind.__name__ in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values()
    for recipe in RECIPES:
        try:
            default = kind.config_class()
            role = dict(is_decoder=True) if is_causal and hasattr(default, "is_decoder") else {}
            config = shrunk(default, recipe, role | fields)
            if config.to_dict() not in tried:
                tried.append(config.to_dict())
                return checked(Tiny(kind, config, {}))
        except Exception as error:
            errors.append(first_line(error))
    raise Unbuildable(errors[0])


def first_line(error):
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:200]


def checked(made):
    with torch.device("meta"):
        size = made.kind._from_config(copy.deepcopy(made.config)).num_parameters()
    if size > MOST_PARAMETERS:
        raise Unbuildable(f"{size} parameters")
    # On the CPU, since a bad index would spoil a GPU for the rest of the process.
    made.runs = runs_of(lambda: made.build(device="cpu"))
    return made


def shrunk(config, recipe, given=None):
    defaults = config.to_dict()
    depths = [value for name, value in defaults.items() if re.fullmatch(DEPTH, name)]
    fields = {}
    for name, value in defaults.items():
        size = recipe.size_of(name)
        is_size = recipe.fills_blanks if value is None else type(value) is int and value > 0
        if name == "per_layer_config" and value and recipe.sizes.get(DEPTH):
            unusual = next(iter(value.values()))  # and such a layer comes last
            fields[name] = {LAYERS - 1: {k: recipe.size_of(k) or v for k, v in unusual.items()}}
        elif isinstance(getattr(type(config), name, None), property):
            continue
        elif isinstance(vars(config).get(name), PreTrainedConfig):
            fields[name] = shrunk(getattr(config, name), recipe)
        elif size is not None and is_size:
            fields[name] = size
        elif value is None and name in BLANKS:
            fields[name] = BLANKS[name]
        elif re.search(r"token_(id|index)$|pad_index", name) and type(value) is int:
            fields[name] = value if value < VOCABULARY else VOCABULARY - 1 - value % 16
        elif name == "depths" and isinstance(value, list | tuple):
            fields[name] = [min(depth, LAYERS) for depth in value]
        elif isinstance(value, list) and len(value) in depths and recipe.sizes.get(DEPTH):
            fields[name] = value and [value[0], next((v for v in value if v != value[0]), value[0])]
        elif name == "rope_parameters" and value and recipe.mrope_section:
            fields[name] = value | dict(mrope_section=recipe.mrope_section)
    return type(config)(**fields | (given or {}))


def runs_of(build):
    """For each way of running, the first of its forms that works."""
    runs, errors, model = {}, [], build()
    for name, forms in ways_to_run(model):
        for run in forms:
            try:
                results = run(model)
                if not results or any(x.isnan().any() for x in results):
                    raise Unbuildable("no result, or NaN")
            except Exception as error:
                errors.append(error)
                if (
                    "cache" in name
                ):  # a generate that fails can leave its settings or its cache behind
                    model = build()
            else:
                runs[name] = run
                break
        if not runs:
            raise errors[0] if errors else Unbuildable("no inputs are known")
    return runs


def ways_to_run(model):
    names = inspect.signature(model.forward).parameters
    for side in ("unpadded", "left", "right"):
        if side == "unpadded" or "attention_mask" in names:
            yield side, [calling("forward", x) for x in inputs_for(model, names, side)]
            if side != "unpadded" or "attention_mask" not in names:
                yield f"{side}, gradients", [learning(x) for x in inputs_for(model, names, side)]
        if side != "right" and model.can_generate():
            forms = list(inputs_for(model, names, side))
            yield f"{side}, cached", [generating(x) for x in forms]
            yield f"{side}, static cache", [generating(x, "static") for x in forms]
            yield f"{side}, cache extended", [extending(x) for x in forms]
    plain = list(inputs_for(model, names, "unpadded"))
    yield "with a loss", [calling("forward", x | as_trainer_adds(x)) for x in plain]
    if "position_ids" in names:
        yield "packed", [calling("forward", packing(x)) for x in plain if "input_ids" in x]
    # These reach a composite model's towers with no need to line up its placeholder tokens.
    for method in ("get_image_features", "get_audio_features"):
        if hasattr(model, method):
            names = inspect.signature(getattr(model, method)).parameters
            yield method, [calling(method, x) for x in inputs_for(model, names, "unpadded")]


def as_trainer_adds(inputs):
    labels = inputs.get("decoder_input_ids", inputs.get("input_ids"))
    options = dict(num_items_in_batch=torch.tensor(9), output_hidden_states=True, return_dict=True)
    return options | ({} if labels is None else dict(labels=labels.contiguous(), use_cache=False))


def packing(inputs):
    positions = torch.tensor([[*range(2), *range(LENGTH - 2)], [*range(LENGTH)]])
    return inputs | dict(attention_mask=None, position_ids=positions, use_cache=False)


def as_run(function, inputs):
    @torch.no_grad()
    def run(model):
        torch.manual_seed(0)  # some models draw even in eval mode
        fresh = tree_map_only(torch.Tensor, lambda x: x.to(model.device, copy=True), inputs)
        return list(floats_in(function(model, fresh)))

    return run


def floats_in(result):
    if isinstance(result, torch.Tensor) and result.is_floating_point() and result.numel():
        yield result
    elif isinstance(result, dict):  # only eager attention gives its weights
        yield from floats_in([part for name, part in result.items() if "attentions" not in name])
    elif isinstance(result, list | tuple):
        for part in result:
            yield from floats_in(part)


def of_tokens(result, inputs):
    """With zeros at the padding, where its shape shows that."""
    mask = inputs.get("attention_mask")
    if mask is None or result.shape[:2] != mask.shape:
        return result
    return result * mask.view(*mask.shape, *[1] * (result.ndim - 2))


def calling(method, inputs):
    def call(model, x):
        results = list(floats_in(getattr(model, method)(**x)))
        kinds = {getattr(getattr(m, "config", None), "model_type", "") for m in model.modules()}
        return [of_tokens(one, x) for one in results] if kinds & IGNORING_PADDING else results

    return as_run(call, inputs)


def learning(inputs):
    """All the gradients as one tensor, since some are nothing but rounding."""

    @torch.enable_grad()
    def learn(model, x):
        result = of_tokens(next(floats_in(model(**x))), x)
        dout = torch.arange(result.numel(), device=result.device).view(result.shape).cos()
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        gradients = torch.autograd.grad(result, weights, dout, materialize_grads=True)
        return torch.cat([one.flatten() for one in gradients])

    return as_run(learn, inputs)


def generating(inputs, cache=None):
    options = dict(max_new_tokens=3, min_new_tokens=3, do_sample=False, num_beams=1, use_cache=True)
    options |= dict(output_logits=True, return_dict_in_generate=True, disable_compile=True)
    options |= dict(cache_implementation=cache) if cache else {}
    prompt = {name: x for name, x in inputs.items() if name != "decoder_input_ids"}

    def generate(model, x):
        has_start = model.generation_config.decoder_start_token_id is not None
        start = {} if has_start or not model.config.is_encoder_decoder else dict(bos_token_id=1)
        return model.generate(**x, **options, **start).logits

    return as_run(generate, prompt)


def extending(inputs):
    """Several tokens at once after a cache, so that there are fewer queries than keys."""

    def extend(model, x):
        name = "decoder_input_ids" if "decoder_input_ids" in x else "input_ids"
        first, rest = x | {name: x[name][:, :-3]}, x | {name: x[name][:, -3:]}
        if name == "input_ids":
            first["attention_mask"] = x["attention_mask"][:, :-3]
        cache = model(**first, use_cache=True).past_key_values
        return model(**rest, past_key_values=cache, use_cache=True).logits

    return as_run(extend, inputs)


def inputs_for(model, names, side):
    """Arguments that a method with these parameters may take: the plainest first."""
    torch.manual_seed(0)
    tokens = torch.randint(3, VOCABULARY - 16, (BATCH, LENGTH))
    text = [dict(input_ids=tokens)] if "input_ids" in names else []
    media = [form for form in media_for(model.config) if next(iter(form)) in names]
    forms = [*text, *media, *(words | other for words, other in product(text, media))]
    if not model.can_generate():  # two towers with no placeholders, as in CLIP
        forms = forms[len(text) + len(media) :] + forms[: len(text) + len(media)]
    for form in forms:
        inputs = dict(form)
        first = next(iter(form.values()))
        if "attention_mask" in names and first.ndim in (2, 3):
            inputs["attention_mask"] = padding_mask(first.shape[1], side)
        inputs["decoder_input_ids"] = inputs["qformer_input_ids"] = tokens[:, :7]
        inputs["bbox"] = torch.zeros(BATCH, LENGTH, 4, dtype=torch.int64)
        yield {name: x for name, x in inputs.items() if name in names}


def padding_mask(length, side):
    mask = torch.ones(BATCH, length, dtype=torch.int64)
    padding = length * PADDING // LENGTH
    mask[
        1, {"unpadded": slice(0), "left": slice(padding), "right": slice(-padding, None)}[side]
    ] = 0
    return mask


def setting(config, *names, default=None):
    """The first of these fields that the config has, or one of its parts."""
    parts = [part for part in vars(config).values() if isinstance(part, PreTrainedConfig)]
    values = [getattr(config, name, None) for name in names]
    values += [setting(part, *names) for part in parts]
    return next((v[-1] if isinstance(v, list | tuple) else v for v in values if v), default)


def media_for(config):
    side = setting(config, "image_size", "img_size", default=2 * IMAGE)
    side = side if isinstance(side, int) and side <= 400 else 2 * IMAGE
    patch = setting(config, "patch_size", default=8)
    patch = patch if isinstance(patch, int) else 8
    colours = setting(config, "num_channels", "in_channels", default=3)
    frames = setting(config, "num_frames", "frames_per_clip", default=2)
    image = torch.randn(BATCH, colours, side, side)
    video = image[:, None].repeat(1, frames, 1, 1, 1)
    yield dict(pixel_values=image, image_sizes=torch.tensor([[side, side]] * BATCH))
    yield dict(pixel_values=video)
    yield dict(pixel_values_videos=video)

    # Images as lists of patches.
    grid = torch.tensor([[1, 4, 4], [1, 4, 8]])
    depth = setting(config, "temporal_patch_size", default=1)
    patches = torch.randn(48, colours * depth * patch**2)
    for name, rows in product(
        ("pixel_values", "hidden_states"), (patches, patches.view(-1, colours, patch, patch))
    ):
        yield {name: rows, "grid_thw": grid, "image_grid_thw": grid}

    yield dict(
        pixel_values=torch.randn(BATCH, 16, colours * patch**2),
        pixel_attention_mask=(torch.arange(16) < torch.tensor([[16], [12]])).long(),
        spatial_shapes=torch.tensor([[4, 4], [3, 4]]),
        pixel_position_ids=torch.cartesian_prod(*[torch.arange(4)] * 2).repeat(BATCH, 1, 1),
    )

    bins = setting(config, "num_mel_bins", "feature_size", "input_feat_per_channel", default=80)
    bins = setting(config, "feature_projection_input_dim", "input_dim", default=bins)
    features = torch.randn(BATCH, bins, 2 * setting(config, "max_source_positions", default=32))
    yield dict(input_values=torch.randn(BATCH, 4000))
    yield dict(input_values=torch.randn(BATCH, setting(config, "audio_channels", default=1), 4000))
    yield dict(input_values=torch.randn(BATCH, setting(config, "max_length", default=64), bins))
    yield dict(input_features=torch.randn(BATCH, 64, bins))
    yield dict(input_features=features, input_features_mask=torch.ones_like(features[:, 0]).long())
    yield dict(
        input_features=features.transpose(0, 1).flatten(1),
        feature_lens=torch.tensor([features.shape[2]] * BATCH),
    )
    for name in ("inputs_embeds", "hidden_states"):
        yield {name: torch.randn(BATCH, LENGTH, WIDTH)}


def assert_same_results(actual, expected, what=""):
    """To 1e-4 of each tensor's largest element, as a whole model's roundings add up."""
    assert len(actual) == len(expected), what
    for one, other in zip(actual, expected, strict=True):
        largest = other.abs().where(other.abs() < 1e30, 0).max()  # some logits are masked
        torch.testing.assert_close(
            one, other, rtol=1e-5, atol=1e-4 * float(largest), msg=lambda text: f"{what}: {text}"
        )
