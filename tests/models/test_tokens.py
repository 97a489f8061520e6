"""Token files as people save them are read right, or refused by cause."""

import json
import struct

import pytest
import tiny


def test_every_form_of_token_file_means_the_same(run, llama):
    rows = tiny.random_ids(24, 24)
    flat, by_column = rows[0] + rows[1], [id for pair in zip(*rows, strict=True) for id in pair]
    untidy = "\ufeff {},\r\n\r\n{}".format(
        ", ".join(map(str, rows[0])), "\t".join(map(str, rows[1]))
    )
    padded = {
        "input_ids": [[0, *rows[0]], [*rows[1], 0]],
        "attention_mask": [[0] + [1] * 24, [1] * 24 + [0]],
    }
    expected = run("eval", llama, rows)
    for form in (
        untidy.encode(),
        untidy.encode("utf-16-le"),
        untidy.encode("utf-16-be"),
        untidy.encode("utf-32-le"),
        "\r\n".join(";".join(map(str, ids)) for ids in rows).encode(),
        "\n".join(",".join(f'"{id}"' for id in ids) for ids in rows).encode(),
        "\n".join(json.dumps({"text": "é", "input_ids": ids}) for ids in rows).encode("utf-16"),
        json.dumps([{"input_ids": ids, "labels": ids} for ids in rows], indent=1).encode(),
        json.dumps(padded).encode(),
        json.dumps(rows).encode(),
        json.dumps(rows, indent=2).encode(),
        "{}\n{}\n".format(*rows).encode(),
        "\n".join(" ".join(f"{id:.18e}" for id in ids) for ids in rows).encode(),
        "\n".join(",".join(f"{id}.0" for id in ids) + ",," for ids in rows).encode(),
        tiny.npy(flat, (2, 24)),
        tiny.npy(flat, (2, 24), "|u1", version=2),
        tiny.npy(by_column, (2, 24), ">i4", fortran_order=True),
        tiny.npy(flat, (48,), "<u2"),
    ):
        assert run("eval", llama, form, "--length", 24) == expected
    for form in struct.pack("<48H", *flat), " ".join(map(str, flat)).encode():
        assert run("eval", llama, form, "--length", 24, name="train.bin") == expected


def test_ids_that_count_up_are_ids_between_blanks_or_brackets(run, llama):
    rows = [list(range(24)), list(range(1, 25))]
    assert run("eval", llama, rows) == run("eval", llama, json.dumps(rows).encode())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (struct.pack("<3I", 5, 6, 7), "ids of more than 16 bits"),
        (struct.pack("<3q", 5, 6, 7), "ids of more than 16 bits"),
        (struct.pack("<3H", 5, 6, 7)[:-1], "an odd number of bytes"),
        (struct.pack("<3H", 5, 101, 7), "at [0, 1]: id 101 is out of range"),
        (struct.pack("<3I2H", 20240520, 1, 2, 5, 6), "llm.c's format"),
        (b"PK\3\4\0\0", "a zip archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bin_of_something_else_is_explained(run, gpt2, data, cause):
    assert cause in run("eval", gpt2, data, name="train.bin", status=1)


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        (b"", "has no tokens"),
        (b" ,\n", "has no tokens"),
        (b"1\n2\n", "no sequence has two tokens"),
        (b"1 2\r\n\r\n3 101", "line 3: id 101 is out of range; the model's ids are 0 to 100"),
        (b"1 -1", "id -1 is out of range"),
        (b"1 4294967297", "id 4294967297 is out of range"),
        (b"1 2.000", "'2.000' is no token id"),
        (b"1 0x2", "'0x2' is no token id"),
        (b"1 1e999", "id 1e999 is out of range"),
        (b"0 [1, 2]", "'[1' is no token id"),
        (b"[1 2 ... 8 9]", "'...' is no token id"),
        (b"[1, 2]\n3 4", "line 2: id 3 is outside the innermost brackets"),
        (b"[[1, 2], 3]", "id 3 is outside the innermost brackets"),
        (b"[1, 2\n[3, 4]]", "line 2: '[' is out of place"),
        (b"[1, 2]]", "']' is out of place"),
        (b"[[1, 2], [3, 4", "a ']' is missing"),
        (b"1 2.5", "'2.5' is no token id"),
        (b"1 \x1b[2J\xc2\x9b", "'?[2J??' is no token id; expected integers between commas"),
        (b"1 2\0 3", "line 1: not UTF-8 text"),
        (b"1 2\n3 \xe9", "line 2: not UTF-8 text"),
        ("1 2".encode("utf-16-le"), "needs a byte-order mark"),
        ("1 2".encode("utf-16")[:-1], "not UTF-16LE text"),
        (b",0,1,2\n0,5,6,7\n1,8,9,10\n", "if this line is a header"),
        (b"\t0\t1\t2\n0\t5\t6\t7\n", "if this line is a header"),
        (b"0,1,2\n5,6,7\n8,9,10\n", "as a header does"),
        (b" 0 1 2\n0 5 6 7\n1 8 9 10\n", "as a header does"),
        (b"0;5;6;7\n1;8;9;10\n", "as an index does"),
        (b"a,b\n5,6\n", "and no header"),
        (b"5,,7", "line 1, column 2: the cell is empty"),
        (b"5;6\n5; ;7", "line 2, column 2: the cell is empty"),
        (b"5\t6\t\t7", "line 1, column 3: the cell is empty"),
        (b"5,6\n,7,8", "line 2, column 1: the cell is empty"),
        (b"[5, , 7]", "line 1, column 2: the cell is empty"),
        (b"5,0\t6,0\t7,0", "decimal commas"),
        (b"5,0 6,0", "decimal commas"),
        (b"5,0, 6,0", "decimal commas"),
        (b"5;6\n7,0", "line 2: commas are mixed"),
        (b'"5,0","6,0"', "decimal commas"),
        (b"1 024\t7", "may mark thousands"),
        (b'{"text": "a"}', 'record 1: expected a list of ids under "input_ids"'),
        (b'{"input_ids": [5, 6]}\n{"input_ids": [5, null]}', "record 2: item 2 of input_ids"),
        (b'{"input_ids": [5, 101]}', "id 101 is out of range"),
        (b'{"input_ids": [5, 6]}\n\n{"input_ids": [5,', "line 3: not valid JSON"),
        (b'{"input_ids": [5, 6, 7], "attention_mask": [1, 0, 1]}', "zeros only at its ends"),
        (b'{"input_ids": [[5, 6]], "attention_mask": [1, 1]}', "differ in length"),
        (b'{"input_ids": [5, 6, 7], "labels": [-100, -100, 7]}', "labels that differ"),
        (b"1 " * 33, "33 tokens is too long for the model's 32 positions"),
        (tiny.npy([1, 2, -3, 4], (2, 2), "<i2"), "at [1, 0]: id -3 is out of range"),
        (tiny.npy([1, 2], (2,), "<f4"), "doesn't hold integers"),
        (tiny.npy([1, 2], (1, 1, 2)), "rank 1 or 2"),
        (tiny.npy([1], ()), "rank 1 or 2"),
        (tiny.npy([], (3, 0)), "has no tokens"),
        (tiny.npy([1, 2], (2,))[:-1], "truncated"),
        (tiny.npy([1, 2], (2,))[:20], "truncated"),
        (tiny.npy([1, 2], (2**62, 2**62)), "truncated"),
        (tiny.npy([1, 2, 3], (2,)), "more data than its shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_token_file_is_explained(run, gpt2, tokens, cause):
    assert cause in run("eval", gpt2, tokens, status=1)
