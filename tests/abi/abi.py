#!/usr/bin/env python3
"""Holds the public headers to tern.abi, libabigail's record of them.

    abi.py check     fails on a break, and on an addition that isn't recorded yet
    abi.py record    records additions; it refuses a break

The `linkage` test shows that the library exports just what the headers declare.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as xml
from pathlib import Path

HERE = Path(__file__).resolve().parent


def source_for(include: Path) -> str:
    """C with a variable for each function, type and macro, so that all reach the debug data."""
    text = "".join(header.read_text() for header in sorted(include.glob("tern/*.h")))
    forms = {
        r"^TERN_API[^(\n]*\b(tern_\w+)\(": "__typeof__({0}) *function_{0};",
        r"^(?:typedef enum .*)?} (tern_\w+);": "{0} *type_{0};",
        r"^#define (TERN_\w+) ": "char macro_{0};",
        r"^#define (TERN_(?!VERSION)\w+) \(?-?\d+\)?$": "enum {0}_is {{ {0}_ = {0} }} value_{0};",
    }
    lines = [
        line.format(name)
        for pattern, line in forms.items()
        for name in re.findall(pattern, text, re.MULTILINE)
    ]
    return "\n".join(["#include <tern/tern.h>", *lines, ""])


def describe(include: Path, work: Path) -> bytes:
    (work / "abi.c").write_text(source_for(include))
    build = ["cc", "-g", "-shared", "-fPIC", f"-I{include}", "abi.c", "-o", "abi.so"]
    subprocess.run(build, cwd=work, check=True)
    bare = ["--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--no-architecture"]
    dump = ["abidw", *bare, "--no-elf-needed", "--type-id-style", "hash", "abi.so"]
    return subprocess.check_output(dump, cwd=work)


def members(struct: xml.Element) -> list[tuple[xml.Element, str, int]]:
    """Each with its name and its offset in bits."""
    return [
        (member, member[0].attrib["name"], int(member.attrib["layout-offset-in-bits"]))
        for member in struct.findall("data-member")
    ]


def names(abi: xml.Element) -> set[str]:
    """What programs spell. abidiff lets a member be renamed, or swapped with one of its type."""
    return {
        f"{struct.attrib['name']}.{name} at byte {offset // 8}"
        for struct in abi.iter("class-decl")
        for _, name, offset in members(struct)
        if name != "reserved"
    } | {named.attrib["name"] for tag in ("elf-symbol", "enumerator") for named in abi.iter(tag)}


def undo_growth(now: xml.Element, recorded: xml.Element) -> None:
    """Cuts the structs that start with their size back to their recorded sizes.

    A suppression would also hide any other change to a struct that has grown.
    """
    sizes = {s.attrib["name"]: int(s.get("size-in-bits", 0)) for s in recorded.iter("class-decl")}
    for struct in now.iter("class-decl"):
        size, fields = sizes.get(struct.attrib["name"], 0), members(struct)
        if size and fields[0][1] == "size" and int(struct.attrib["size-in-bits"]) > size:
            struct.set("size-in-bits", str(size))
            for member, _, offset in fields:
                if offset >= size:
                    struct.remove(member)


def breaks(record: Path, description: bytes, work: Path) -> list[str]:
    recorded, now = xml.parse(record).getroot(), xml.fromstring(description)
    found = [f"gone: {name}" for name in sorted(names(recorded) - names(now))]
    undo_growth(now, recorded)
    (work / "now.abi").write_bytes(xml.tostring(now))
    command = ["abidiff", "--no-added-syms", str(record), str(work / "now.abi")]
    compared = subprocess.run(command, capture_output=True, text=True, check=False)
    return [*found, compared.stdout + compared.stderr] if compared.returncode else found


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=["check", "record"])
    parser.add_argument("--include", type=Path, default=HERE.parents[1] / "api/include")
    parser.add_argument("--record", type=Path, default=HERE / "tern.abi")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        description = describe(given.include.resolve(), Path(work))
        if given.record.exists() and (found := breaks(given.record, description, Path(work))):
            sys.exit("\n".join(["This would break programs that use Tern:", *found]))
    if given.action == "record":
        given.record.write_bytes(description)
    elif new := names(xml.fromstring(description)) - names(xml.parse(given.record).getroot()):
        sys.exit(f"Not recorded yet: {', '.join(sorted(new))}. Run tests/abi/abi.py record")


if __name__ == "__main__":
    main()
