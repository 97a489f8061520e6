"""The C API's structs and enumerators, under their C names. A test holds them to the headers."""

import ctypes
from ctypes import POINTER, c_char_p, c_double, c_float, c_int32, c_int64, c_uint64, c_void_p
from typing import Any, ClassVar

MAX_RANK = 8
OK, ERROR_INVALID_ARGUMENT, ERROR_DEVICE_DATA = 0, 1, 6
F32, F16, BF16, I32, I64, BOOL = 1, 2, 3, 4, 5, 6
GELU_TANH, GELU_ERF, SILU = 1, 2, 3
CAUSAL_NONE, CAUSAL_TOP_LEFT = 0, 1
REDUCE_NONE, REDUCE_SUM, REDUCE_MEAN = 0, 1, 2
ROPE_HALF_SPLIT, ROPE_ADJACENT = 0, 1

LARGEST_FLOAT = (2 - 2**-23) * 2.0**127


class View(ctypes.Structure):
    """tern_tensor"""

    _fields_ = (
        ("buffer", c_void_p),
        ("offset", c_uint64),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("strides", c_int64 * MAX_RANK),
        ("reserved", c_uint64 * 4),
    )


class Sized(ctypes.Structure):
    """A struct that starts with its size. It is made as its INIT macro would make it."""

    types: ClassVar[dict[str, Any]]
    defaults: ClassVar[dict[str, float]]

    def __init__(self, **fields: object) -> None:
        super().__init__(ctypes.sizeof(self), **(self.defaults | fields))


def sized(name: str, *runs: tuple[Any, str], **defaults: float) -> type[Sized]:
    """Each run is a type and the names of the consecutive fields that have it."""
    types = {"size": ctypes.c_size_t} | {f: kind for kind, names in runs for f in names.split()}
    members = {"_fields_": list(types.items()), "types": types, "defaults": defaults}
    return type(name, (Sized,), members)


TENSOR = POINTER(View)

DeviceOptions = sized(
    "tern_device_options",
    (c_char_p, "backend target cache_dir cache_limit cuda_path hip_path log"),
    (c_void_p, "log_callback log_context"),
)
Randomness = sized(
    "tern_randomness",
    (c_uint64, "seed counter"),
    (TENSOR, "device_counter"),
    (c_uint64, "site"),
    (c_int64, "sample_offset"),
)
Attention = sized(
    "tern_attention_args",
    (TENSOR, "q k v out lse mask query_starts key_starts key_counts"),
    (POINTER(Randomness), "randomness"),
    (c_double, "dropout_rate"),
    (c_int64, "window_left window_right"),
    (c_float, "scale"),
    (c_int32, "causal"),
    (c_uint64, "has_defaults"),
    has_defaults=1,
    window_left=-1,
    window_right=-1,
    scale=LARGEST_FLOAT,
)
Rope = sized(
    "tern_rope_args",
    (TENSOR, "q k v q_out k_out v_out cos sin angles frequencies"),
    (TENSOR, "positions offsets sequence_starts"),
    (c_int64, "first_position rotated"),
    (c_int32, "pairs"),
    (c_float, "scale"),
    (c_uint64, "has_defaults"),
    has_defaults=1,
    rotated=-1,
    scale=1,
)
Norm = sized(
    "tern_norm_args",
    (TENSOR, "x out weight bias residual residual_out mean rstd"),
    (c_float, "epsilon"),
    (c_int32, "reserved"),
    (c_uint64, "has_defaults"),
    has_defaults=1,
    epsilon=1e-5,
)
NormBackward = sized(
    "tern_norm_backward_args",
    (TENSOR, "x weight mean rstd dout dresidual_out dx dresidual dweight dbias"),
    (c_int32, "accumulate reserved"),
)

ARGS_OF_OP = {
    "attention": Attention,
    "attention_backward": sized(
        "tern_attention_backward_args",
        (POINTER(Attention), "forward"),
        (TENSOR, "dout dlse dq dk dv"),
        (c_int32, "deterministic reserved"),
    ),
    "rope": Rope,
    "rope_backward": sized(
        "tern_rope_backward_args",
        (POINTER(Rope), "forward"),
        (TENSOR, "dq_out dk_out dv_out dq dk dv dcos dsin"),
        (c_int32, "accumulate reserved"),
    ),
    "layer_norm": Norm,
    "layer_norm_backward": NormBackward,
    "rms_norm": Norm,
    "rms_norm_backward": NormBackward,
    "activation": sized(
        "tern_activation_args", (TENSOR, "x out"), (c_int32, "activation reserved")
    ),
    "activation_backward": sized(
        "tern_activation_backward_args", (TENSOR, "x dout dx"), (c_int32, "activation reserved")
    ),
    "swiglu": sized("tern_swiglu_args", (TENSOR, "gate up out")),
    "swiglu_backward": sized("tern_swiglu_backward_args", (TENSOR, "gate up dout dgate dup")),
    "softmax": sized("tern_softmax_args", (TENSOR, "x out")),
    "softmax_backward": sized("tern_softmax_backward_args", (TENSOR, "out dout dx")),
    "cross_entropy": sized(
        "tern_cross_entropy_args",
        (TENSOR, "logits labels loss dlogits dloss valid_count"),
        (c_int64, "ignore_index"),
        (c_int32, "reduction"),
        (c_float, "label_smoothing"),
        (c_uint64, "has_defaults"),
        has_defaults=1,
        ignore_index=-100,
        reduction=REDUCE_MEAN,
    ),
    "gemm": sized(
        "tern_gemm_args",
        (TENSOR, "a b out bias gate residual saved_product product_out dgate"),
        (POINTER(Randomness), "randomness"),
        (c_double, "dropout_rate"),
        (c_float, "alpha beta"),
        (c_int32, "activation reserved"),
        (c_uint64, "has_defaults"),
        has_defaults=1,
        alpha=1,
    ),
    "sum": sized(
        "tern_sum_args",
        (TENSOR, "x out"),
        (c_int32, "activation"),
        (c_float, "scale"),
        (c_int32, "accumulate reserved"),
        (c_uint64, "has_defaults"),
        has_defaults=1,
        scale=1,
    ),
    "adamw": sized(
        "tern_adamw_args",
        (TENSOR, "weights gradients first_moments second_moments master_weights"),
        (POINTER(c_float), "weight_decays"),
        (TENSOR, "sum_of_squares device_learning_rate device_steps"),
        (c_int64, "step"),
        (c_double, "beta1 beta2"),
        (c_float, "learning_rate epsilon weight_decay max_norm gradient_scale"),
        (c_int32, "count"),
        (c_uint64, "has_defaults"),
        has_defaults=1,
        step=1,
        beta1=0.9,
        beta2=0.999,
        learning_rate=1e-3,
        epsilon=1e-8,
        weight_decay=0.01,
        max_norm=LARGEST_FLOAT,
        gradient_scale=1,
    ),
}
