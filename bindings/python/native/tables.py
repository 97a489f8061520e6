"""Writes the C that tables.h declares, from the public headers: tables.py HEADERS OUTPUT

An op is a function of a stream and a struct. The compiler works out offsets, defaults and values.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

KINDS = {
    "tern_tensor *": "FIELD_TENSORS",
    "char *": "FIELD_STRING",
    "float *": "FIELD_FLOATS",
    "float": "FIELD_FLOAT",
    "double": "FIELD_DOUBLE",
    "int32_t": "FIELD_INT32",
    "int64_t": "FIELD_INT64",
    "uint64_t": "FIELD_UINT64",
}


def fields_in(body: str) -> Iterator[tuple[str, str]]:
    """Each with its type, less any const."""
    for base, names in re.findall(r"(\w+) ([^;]+);", body.replace("const ", "")):
        for stars, name, brackets in re.findall(r"(\**)(\w+)(\[\w+\])?", names):
            yield name, f"{base} {stars}{brackets}".strip()


def tables(text: str) -> Iterator[str]:
    enumerations = dict(re.findall(r"typedef enum (\w+) \{(.*?)\}", text, re.DOTALL))
    structs = dict(re.findall(r"typedef struct (\w+) \{\s*size_t size;(.*?)\}", text, re.DOTALL))
    ops = re.findall(r"\btern_(\w+)\(tern_stream \*stream,\s+const (\w+) \*args\)", text)
    constants = re.findall(r"\bTERN_(\w+) =", "".join(enumerations.values()))
    constants += re.findall(r"#define TERN_(\w+) \(?-?\d+\)?\s", text)
    kinds = KINDS | dict.fromkeys(enumerations, "FIELD_INT32")

    yield '#include "bindings/python/native/tables.h"\n#include <tern/tern.h>'
    for struct in structs:
        yield f"static const struct_table {struct}_table;"
    for struct, body in structs.items():
        yield f"static const {struct} {struct}_defaults = {struct.upper()}_INIT;"
        yield f"static field_table {struct}_fields[] = {{"
        for name, type_ in fields_in(body):
            kind, inner = kinds.get(type_, "FIELD_UNKNOWN"), "NULL"
            if type_.endswith(" *") and type_[:-2] in structs:
                kind, inner = "FIELD_STRUCT", f"&{type_[:-2]}_table"
            yield f'    {{"{name}", {kind}, offsetof({struct}, {name}), {inner}, NULL}},'
        yield "    {0}};"
        yield f"static const struct_table {struct}_table ="
        yield f'    {{"{struct}", &{struct}_defaults, {struct}_fields}};'
    for op, struct in ops:
        yield f"""
static tern_status run_{op}(tern_stream *stream, const void *args) {{
    return tern_{op}(stream, args);
}}
static PyObject *method_{op}(PyObject *stream, PyObject *const *values, Py_ssize_t count,
                             PyObject *names) {{
    static const op_table op = {{&{struct}_table, run_{op}}};
    return call_op(&op, stream, values, count, names);
}}"""
    yield "const PyMethodDef op_methods[] = {"
    for op, _ in ops:
        yield f'    {{"{op}", AS_METHOD(method_{op}), METH_FASTCALL | METH_KEYWORDS, NULL}},'
    yield f"}};\nconst int op_count = {len(ops)};"
    yield "const struct_table *const all_structs[] = {"
    yield from (f"    &{struct}_table," for struct in structs)
    yield "    NULL};\nconst constant_table all_constants[] = {"
    yield from (f'    {{"{name}", TERN_{name}}},' for name in constants)
    yield "    {0}};\n"


def main(headers: Path, output: Path) -> None:
    text = "".join(path.read_text("utf-8") for path in sorted(headers.glob("*.h")))
    output.write_text("\n".join(tables(re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL))))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
