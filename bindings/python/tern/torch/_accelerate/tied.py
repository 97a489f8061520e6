"""An embedding whose table is also the head's weight.

Autograd would give the embedding a whole table of gradients, nearly all zeros, and add that to the
head's. Here the head's gradient comes to the embedding, which adds its few rows in place.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._checks import INDICES, Floats, Indices, is_ordinary, needs_gradient
from .._hooks import is_hooked
from .._ops import op
from .._stream import Stream
from .sources import is_from
from .stacks import is_known_stack


def embed_for_head(model: Any, given: dict[str, Any]) -> tuple[dict[str, Any], Tensor] | None:
    """The arguments with embeddings for ids, and what the head must then take for its weight."""
    ids: Any = given.get("input_ids")
    stack, weight = model.base_model, model.lm_head.weight
    table = stack._modules.get("embed_tokens")
    if type(table) is not nn.Embedding or table.weight is not weight or is_hooked(table):
        return None
    if table.max_norm is not None or table.scale_grad_by_freq or table.sparse or _IS_PATCHED:
        return None
    if not (is_ordinary(weight) and needs_gradient(weight) and is_known_stack(stack)):
        return None
    if type(ids) is not Tensor or ids.dtype not in INDICES or is_hooked(stack):
        return None
    if given.get("inputs_embeds") is not None:
        return None
    embeddings, weight = _Embedding.apply(ids, weight, table.padding_idx)
    return given | dict(input_ids=None, inputs_embeds=embeddings), weight


_IS_PATCHED = not is_from("torch", nn.Embedding.forward)


class _Embedding(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, ids: Tensor, table: Tensor, padding: int | None) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(ids)
        ctx.padding, ctx.shape = padding, table.shape
        ctx.set_materialize_grads(False)
        return F.embedding(ids, table), table.detach()

    @staticmethod
    def backward(ctx: Any, dout: Tensor | None, dtable: Tensor | None) -> tuple[Any, ...]:
        """Only the head has the second result, so nothing else holds dtable."""
        if dout is not None:
            dtable = dout.new_zeros(ctx.shape) if dtable is None else dtable
            _add_rows(dtable, dout, *ctx.saved_tensors, ctx.padding)
        return None, dtable, None


@op("add_embedding_gradient", mutates=("dtable",))
def _add_rows(
    stream: Stream, dtable: Floats, dout: Floats, ids: Indices, padding: int | None
) -> None:
    """The row of the padding's id stays as it is."""
    if padding is not None:
        row = stream.sliced(dtable, 0, padding, padding + 1)
        kept = stream.empty((1, dtable.shape[1]), dtable.dtype)
        stream.copy(x=row, out=kept)
    stream.embedding_backward(ids=ids, dout=dout, dtable=dtable, accumulate=True)
    if padding is not None:
        stream.copy(x=kept, out=row)
