"""Turns what a mask of transformers means into lengths and options, once for all layers."""

from typing import NamedTuple

import torch
from torch import Tensor

from ._attention import attention_blocks
from ._attention_ops import BOTTOM_RIGHT, TOP_LEFT, UNLIMITED, Options
from ._patterns import Pattern

_SAME_LABEL = """return tk_get_integer(tensors[0], tk_index(tensors[0], sample, query, 0, 0)) ==
    tk_get_integer(tensors[1], tk_index(tensors[1], sample, key, 0, 0));"""
_SEQUENCE = 2**30  # a label is this times the number of its sequence, plus that of its chunk


class Plan(NamedTuple):
    options: Options
    """With `query_starts`, they count the tokens of the samples laid end to end."""
    may_lack_keys: bool = False
    """Whether a query of padding may see no key. Eager attention gives it an average of all."""
    is_plain: bool = False
    """Whether it has no option but the causal corner."""


def has_only_a_corner(options: Options) -> bool:
    return options.window_left == UNLIMITED and not any(isinstance(x, Tensor) for x in options)


class Extent(NamedTuple):
    samples: int
    queries: int
    keys: int
    query_offset: int | Tensor  # a static cache keeps it on the device
    key_offset: int
    device: torch.device


def plan_of_pattern(
    pattern: Pattern, extent: Extent, padding: Tensor | None, may_read: bool
) -> Plan | None:
    """`padding` is [B, Sk], false for keys to hide. If `may_read`, this may wait for the device,
    once. Gives None if only a mask will do.
    """
    samples, queries, keys, query_offset, key_offset, _ = extent
    end = query_offset + (queries - key_offset)  # of the keys, up to the last query's own
    if pattern.chunks and pattern.chunks[2] is None and may_read and not isinstance(end, Tensor):
        pattern = (
            pattern._replace(chunks=None) if end + key_offset <= pattern.chunks[0] else pattern
        )
    has_labels = pattern.sequences is not None or pattern.chunks is not None
    if pattern.sequences is not None and (
        pattern.sequences.shape != (samples, keys) or isinstance(end, Tensor) or queries != end
    ):
        return None

    on_host = None
    if padding is not None and may_read and queries > 1 and not has_labels:
        on_host, end = _read(padding, end)
    options = _corner_and_window(pattern, extent, end, may_read)
    if options is None:
        return None
    if on_host is not None:
        assert not isinstance(end, Tensor)
        plan = _as_lengths(options, on_host[:, :end] if options.causal else on_host, extent)
        if plan is not None:
            return plan
    if pattern.sequences is not None and may_read and padding is None and not pattern.chunks:
        starts = starts_of(pattern.sequences)
        return Plan(options._replace(query_starts=starts, key_starts=starts))

    if padding is not None:
        row = padding[:, None, None]
        if not (is_ordered(options) or has_labels):
            return Plan(options._replace(mask=skipping(additive(row, torch.float32))))
        options = options._replace(mask=row)
    if has_labels:
        options = _with_labels(options, *_labels(pattern, extent))
    return Plan(options, padding is not None)


def is_ordered(options: Options) -> bool:
    """Whether a query's place matters. It then sees its own key, unless it is padding."""
    return bool(options.causal) or options.window_left != UNLIMITED


def _read(padding: Tensor, end: int | Tensor) -> tuple[Tensor, int]:
    if not isinstance(end, Tensor):
        return padding.cpu(), end
    both = torch.cat([padding.flatten(), end.reshape(1)]).cpu()
    return both[:-1].view(padding.shape).bool(), int(both[-1])


def _corner_and_window(
    pattern: Pattern, extent: Extent, end: int | Tensor, knows_sizes: bool
) -> Options | None:
    """The keys that a static cache has yet to get are left out by their count."""
    is_causal, left, right = pattern[:3]
    if is_causal:
        right = UNLIMITED
    elif left == UNLIMITED:
        return Options()
    elif right == UNLIMITED or isinstance(end, Tensor) or end != extent.keys:
        return None
    if isinstance(end, Tensor):
        counts = end.reshape(1).expand(extent.samples)
    elif not extent.queries <= end <= extent.keys:
        return None
    elif end == extent.queries or end == extent.keys:
        counts = None
    else:
        counts = torch.full((extent.samples,), end, device=extent.device)
    if knows_sizes and left >= extent.keys - 1:
        left = right = UNLIMITED
    corner = TOP_LEFT if counts is None and end == extent.queries else BOTTOM_RIGHT
    return Options(
        key_counts=counts, causal=corner if is_causal else 0, window_left=left, window_right=right
    )


def _as_lengths(options: Options, is_token: Tensor, extent: Extent) -> Plan | None:
    """Unless the padding, which is on the host, has holes or lies on both sides."""
    length, counts = is_token.shape[1], is_token.sum(1)
    if bool(is_token.all()):
        return Plan(options)
    if not bool(counts.all()):
        return None
    places = torch.arange(length, device="cpu")
    if torch.equal(is_token, places < counts[:, None]):
        if options.causal != TOP_LEFT and is_ordered(options):
            return None  # the count would move the diagonal
        counts = counts.to(extent.device, non_blocking=True)
        return Plan(options._replace(key_counts=counts), options.window_left != UNLIMITED)
    # Laying a cache's samples end to end takes a copy, which only as many queries make up for.
    if extent.queries != extent.keys or not torch.equal(is_token.flip(1), places < counts[:, None]):
        return None
    # Starts must rise from 0, so a sequence with nothing in it comes first.
    rows, zero = torch.arange(extent.samples + 1, device="cpu") * length, counts.new_zeros(1)
    tables = [zero, rows, zero, rows[1:] - counts, rows[-1:], zero, counts]
    query_starts, key_starts, counts = (
        torch.cat(tables).to(extent.device, non_blocking=True).split(extent.samples + 2)
    )
    options = options._replace(query_starts=query_starts, key_starts=key_starts, key_counts=counts)
    return Plan(_from_the_end(options), is_ordered(options))


def _from_the_end(options: Options) -> Options:
    return options._replace(causal=BOTTOM_RIGHT) if options.causal else options


def starts_of(sequences: Tensor) -> Tensor:
    """Of the runs of one number in [B, S], with the samples end to end. It waits for the device."""
    is_first = torch.ones_like(sequences, dtype=torch.bool)
    is_first[:, 1:] = sequences[:, 1:] != sequences[:, :-1]
    return torch.nn.functional.pad(is_first.flatten(), (0, 1), value=True).nonzero()[:, 0]


def _labels(pattern: Pattern, extent: Extent) -> tuple[Tensor, Tensor]:
    def of(count: int, offset: int | Tensor) -> Tensor:
        labels = 0 if pattern.sequences is None else pattern.sequences * _SEQUENCE
        if pattern.chunks is None:
            assert isinstance(labels, Tensor)
            return labels
        size, first, places = pattern.chunks
        places = torch.arange(count, device=extent.device) + offset if places is None else places
        return labels + (places - first[:, None]) // size

    return of(extent.queries, extent.query_offset), of(extent.keys, extent.key_offset)


def _with_labels(options: Options, of_queries: Tensor, of_keys: Tensor) -> Options:
    """A query sees only keys with its label. This form needs no word from the device."""
    blocks = attention_blocks(
        options.mask,
        mask_function=_SAME_LABEL,
        tensors=(of_queries, of_keys),
        shape=(of_queries.shape[0], 1, of_queries.shape[1], of_keys.shape[1]),
    )
    return options._replace(
        blocks=blocks, mask_function=_SAME_LABEL, tensor0=of_queries, tensor1=of_keys
    )


def with_sequences(
    options: Options, q: Tensor, query_starts: Tensor, key_starts: Tensor
) -> Options:
    """Applies cu_seq_lens, unless the mask has padding or sequences of its own."""
    samples, _, length, _ = q.shape
    mask, of_queries, of_keys = options.mask, options.tensor0, options.tensor1
    if options.query_starts is not None or options.key_counts is not None:
        return options
    if mask is not None and mask.shape[2] != 1:
        return options
    query_starts, key_starts = query_starts.to(q.device), key_starts.to(q.device)
    if mask is None and of_queries is None:
        if samples > 1 or not options.causal:
            # A model hands them to its other parts too, whose tokens they don't describe.
            query_starts = query_starts.where(query_starts[-1] == samples * length, -1)
        return _from_the_end(options)._replace(query_starts=query_starts, key_starts=key_starts)

    # Only the device knows whether the mask has any.
    applies = query_starts[-1] == samples * length
    if mask is not None:
        applies = applies & (mask if mask.dtype is torch.bool else mask == 0).all()
    if of_queries is not None:
        applies = applies & (of_queries < _SEQUENCE // 2).all()
    tokens = torch.arange(samples * length, device=q.device).view(samples, length)
    labels = torch.searchsorted(query_starts.long(), tokens, right=True) * applies * _SEQUENCE
    if of_queries is None or of_keys is None:
        return _with_labels(options, labels, labels)
    return _with_labels(options, labels + of_queries, labels + of_keys)


def additive(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """As eager attention's masks are."""
    zero = torch.zeros((), dtype=dtype, device=visible.device)
    return torch.where(visible, zero, torch.finfo(dtype).min)


def skipping(mask: Tensor) -> Tensor:
    """Only -infinity saves work. finfo.min means the same, but in a row that has nothing else."""
    if mask.dtype is torch.bool or not mask.numel():
        return mask
    lowest = torch.finfo(mask.dtype).min
    return mask.masked_fill((mask == lowest) & (mask.amax(-1, True) > lowest / 2), -torch.inf)


def plan_of_mask(mask: Tensor) -> Plan:
    """The map hides what it can, so the mask stays as it is and no copy of it lives on."""
    if mask.shape[2] == 1:
        return Plan(Options(skipping(mask)))
    return Plan(Options(mask, attention_blocks(skipping(mask))))
