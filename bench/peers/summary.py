"""What versus.py prints. A ratio above 1 means that Tern, or the later backend, is faster."""

import statistics

from results import Json, Row


def median(entry: Json) -> float:
    return float(entry["stats"]["median"])


def microseconds(entry: Json | None) -> str:
    return f"{median(entry) * 1e6:.1f}" if entry else "-"


def best_peer(row: Row) -> str:
    return min(row.peers, key=lambda executor: median(row.peers[executor]), default="-")


def ratios(row: Row, backend: str, first: str) -> dict[str, float | None]:
    """A backend's figures under their headings; None where one side has no result."""
    entry = row.tern.get(backend)

    def speed_over(other: Json | None) -> float | None:
        return median(other) / median(entry) if entry and other else None

    figures = {
        "ceiling": entry["extra_info"].get("ceiling_share") if entry else None,
        "x peer": speed_over(row.peers.get(best_peer(row))),
    }
    if backend != first:
        figures[f"x {first}"] = speed_over(row.tern.get(first))
    return figures


def show(heading: str, ratio: float | None) -> str:
    if ratio is None:
        return "-"
    return f"{ratio:.1%}" if heading == "ceiling" else f"{ratio:.3f}"


def print_row(row: Row, backends: list[str]) -> None:
    parts = [f"{executor} {microseconds(entry)} us" for executor, entry in row.peers.items()]
    for backend, entry in row.tern.items():
        figures = ratios(row, backend, backends[0]).items()
        shown = ", ".join(f"{show(heading, r)} {heading}" for heading, r in figures if r)
        parts.append(f"{backend} {microseconds(entry)} us ({shown})")
    print(f"{row.name}:", " | ".join(parts + row.problems), flush=True)


def suite_table(rows: list[Row], backends: list[str]) -> list[list[str]]:
    """Built as columns: a heading, a cell for each row, the geometric mean and the minimum."""
    columns = [
        [rows[0].suite, *(row.name for row in rows), "geometric mean", "minimum"],
        ["best peer", *(best_peer(row) for row in rows), "", ""],
        ["peer us", *(microseconds(row.peers.get(best_peer(row))) for row in rows), "", ""],
    ]
    for backend in backends:
        times = (microseconds(row.tern.get(backend)) for row in rows)
        columns.append([f"{backend} us", *times, "", ""])
        figures = [ratios(row, backend, backends[0]) for row in rows]
        for heading in figures[0]:
            cells = [figure[heading] for figure in figures]
            known = [cell for cell in cells if cell is not None]
            cells += [statistics.geometric_mean(known), min(known)] if known else [None, None]
            columns.append([heading, *(show(heading, cell) for cell in cells)])
    return columns


def print_tables(rows: list[Row], backends: list[str]) -> None:
    for suite in dict.fromkeys(row.suite for row in rows):
        columns = suite_table([row for row in rows if row.suite == suite], backends)
        widths = [max(map(len, column)) for column in columns]
        print()
        for name, *cells in zip(*columns, strict=True):
            padded = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
            print(name.ljust(widths[0]), *padded, sep="  ")
    problems = [f"{row.name}: {problem}" for row in rows for problem in row.problems]
    if problems:
        print("\nLeft out of these figures:", *problems, sep="\n  ")
