"""tern-bench compare, its tables, and what it makes of bad files."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest


def line_of(output, start):
    return " ".join(next(x for x in output.splitlines() if x.startswith(start)).split())


@pytest.fixture
def two_runs(save, entry):
    times = {"up": 50, "down": 125, "level": 101}
    old = [entry(name, "cuda", 100) for name in (*times, "gone")]
    new = [entry(name, "cuda", us) for name, us in times.items()]
    return (
        save("old.json", *old, entry("noisy", "cuda", 100, noise=0.5)),
        save("new.json", *new, entry("noisy", "cuda", 140, noise=0.5), entry("added", "cuda", 1)),
    )


def test_a_difference_counts_only_beyond_the_noise(bench, two_runs):
    output = bench("compare", *two_runs)
    assert line_of(output, "up") == "up 100.0 us 50.00 us 2.000x faster"
    assert line_of(output, "down").endswith("0.800x slower")
    assert line_of(output, "level").endswith("0.990x neutral")
    assert line_of(output, "noisy").endswith("0.714x neutral")
    assert "1 faster, 1 slower, 2 neutral; geometric mean 1.031x" in output
    assert "cuda [2] lacks:\n    gone\n  cuda [1] lacks:\n    added\n" in output
    assert "Warning" not in output


def test_fail_below_takes_losses_that_are_real_and_large(bench, two_runs, save, entry):
    new = json.loads(Path("new.json").read_text())["benchmarks"]
    save("new.json", *new, entry("gone", "cuda", 100))
    bench("compare", *two_runs, "--fail-below", "0.75")
    output = bench("compare", *two_runs, "--fail-below", "0.95", status=1)
    assert "down on cuda [2]: 0.800x is below 0.95" in output and "noisy on" not in output
    assert "level on" in bench("compare", *two_runs, "--fail-below", "1.5", status=1)
    other = save("other.json", entry("unrelated", "cuda", 1))
    assert "no row on both sides" in bench("compare", "old.json", other, "--fail-below=1", status=1)


def test_a_gate_fails_on_a_missing_row(bench, two_runs, save, entry):
    output = bench("compare", *two_runs, "--fail-below", "0.1", status=1)
    assert "gone on cuda [2] is missing" in output and "added on" not in output
    peers = entry("a", "torch/eager", 9), entry("b", "torch/eager", 9)
    file = save("a.json", *peers, entry("a", "cuda", 1))
    assert "b on cuda is missing" in bench("compare", file, "--fail-below", "0.1", status=1)


def test_a_gate_fails_on_a_part_of_a_run_on_either_side(bench, save, entry):
    whole = save("whole.json", entry("w", "cuda", 1))
    part = {"partial": "interrupted", "benchmarks": [entry("w", "cuda", 1)]}
    Path("part.json").write_text(json.dumps(part))
    for order in ("part.json", whole), (whole, "part.json"):
        assert "part.json holds only a part of its run (interrupted)" in bench("compare", *order)
        bench("compare", *order, "--fail-below", "0.1", status=1)


def test_a_gate_fails_on_a_change_of_method(bench, save, entry):
    files = [save(f"{x}.json", entry("w", "cuda", 1, method=x)) for x in ("cold", "warm")]
    assert "another method" in bench("compare", *files, "--fail-below", "0.9", status=1)


def test_each_backend_meets_its_own_past(bench, save, entry):
    old = save("old.json", entry("w", "cuda", 10), entry("w", "opencl", 40))
    new = save("new.json", entry("w", "opencl", 20), entry("w", "cuda", 10))
    output = bench("compare", old, new, "--fail-below", "0.99")
    assert "opencl [2] over opencl [1]: 1 faster" in output
    assert "cuda [2] over cuda [1]: 0 faster, 0 slower, 1 neutral" in output


def test_in_one_file_the_rival_is_the_best_peer_or_the_first_backend(bench, save, entry):
    ours = entry("w", "cuda", 10), entry("w", "opencl", 20)
    peers = entry("w", "torch/eager", 90), entry("w", "torch/compile", 30)
    assert line_of(bench("compare", save("a.json", *ours)), "w ").endswith("0.500x slower")
    output = bench("compare", save("b.json", *peers, *ours))
    assert line_of(output, "w ").endswith("10.00 us 3.000x faster 20.00 us 1.500x faster")


def test_a_gate_looks_only_at_terns_own_past(bench, save, entry):
    old = save(
        "old.json", entry("w", "torch/eager", 5), entry("w", "cuda", 10), entry("w", "hip", 1)
    )
    new = save(
        "new.json", entry("w", "torch/eager", 8), entry("w", "cuda", 10), entry("w", "opencl", 90)
    )
    assert "Warning: no later file has hip" in bench("compare", old, new)
    output = bench("compare", old, new, "--fail-below", "0.95", status=1)
    assert output.count("tern-bench: ") == 1 and "w on hip is missing" in output


def test_peers_may_come_in_either_file(bench, save, entry):
    files = save("a.json", entry("w", "cuda", 10)), save("b.json", entry("w", "torch/eager", 5))
    for order in (files, files[::-1]):
        assert "w on cuda: 0.500x is below 1" in bench(
            "compare", *order, "--fail-below=1", status=1
        )


def test_a_peer_from_the_same_run_goes_first_and_any_other_is_checked(bench, save, entry):
    warm = save("warm.json", entry("w", "torch/eager", 1, method="warm"))
    cold = save("cold.json", entry("w", "torch/compile", 20), entry("w", "cuda", 10))
    output = bench("compare", warm, cold)
    assert "2.000x" in output and "Warning" not in output
    peer = save("peer.json", entry("w", "torch/compile", 20))
    output = bench("compare", peer, warm, save("alone.json", entry("w", "cuda", 10)))
    assert "0.100x" in output and "that of torch/eager is 'warm'" in output


def test_a_missing_statistic_is_not_zero(bench, save, entry):
    result = entry("w", "cuda", 1)
    result["stats"].update(min=float("nan"), stddev=0)
    output = bench("compare", save("a.json", result), "--stats", "--csv", "a.csv")
    assert line_of(output, "w ").startswith("w cuda - 1.001 us")
    (record,) = csv.DictReader(Path("a.csv").read_text().splitlines())
    assert (record["min"], record["stddev"]) == ("", "0")


@pytest.mark.parametrize("fact", ["device", "method", "driver", "compiler"])
def test_unlike_conditions_get_a_warning(bench, save, entry, fact):
    files = [save(f"{x}.json", entry("w", "cuda", 1, **{fact: x})) for x in "ab"]
    warning = f"Warning: the {fact} of cuda [2] is 'b', and that of cuda [1] is 'a'"
    assert warning in bench("compare", *files)


def test_a_small_size_is_not_set_against_a_full_one(bench, save, entry):
    small = entry("w", "cuda", 1)
    small["params"]["size"] = "small"
    output = bench("compare", save("a.json", entry("w", "cuda", 9)), save("b.json", small))
    assert "0 faster, 0 slower, 0 neutral" in output and "lacks:\n    w (small)" in output


def test_stats_give_ratios_to_the_workloads_best(bench, save, entry):
    file = save("a.json", entry("w", "cuda", 30, noise=0.1), entry("w", "hip", 10, noise=0.1))
    assert line_of(bench("compare", file, "--stats"), "w ") == (
        "w cuda 27.00 us (3.00) 33.00 us (3.00) 30.00 us (3.00) 1.861 us (3.00) 30.00 us (3.00) "
        "3.150 us (3.00) 8;0 33333.3 (0.33) 21"
    )


def test_names_stay_text(bench, save, entry):
    names = ["=1+1", " +1", "-2", "@x", 'a,"b"', "x|<b>[y](z)", "red\x1b[31m\nline\x9b", "größe"]
    file = save("a.json", *(entry(name, "cuda", 5) for name in names))
    output = bench("compare", file, "--csv", "a.csv", "--markdown", "a.md")
    assert "\x1b" not in output and "\x9b" not in output
    with open("a.csv", newline="") as text:
        records = list(csv.DictReader(text))
    assert [record["name"] for record in records] == [
        *("'=1+1", "' +1", "'-2", "'@x", 'a,"b"', "x|<b>[y](z)", "red [31m line??", "größe")
    ]
    assert float(records[0]["median"]) == 5e-6 and records[0]["method"] == "cold"
    assert r"| x\|\<b\>\[y\](z) | 5.000 us |" in Path("a.md").read_text()


@pytest.mark.parametrize("command", ["compare", "report"])
@pytest.mark.parametrize(
    "content, message",
    [
        (None, "cannot read bad.json: No such file"),
        (b"", "bad.json, line 1: not JSON"),
        (b'{"benchmarks": [\n{"name": "cut', "bad.json, line 2: not JSON"),
        (b"\xff\xfe{\x00", "not JSON"),
        (b'{\n"caf\xe9": 1}', "bad.json, line 2: not UTF-8 text"),
        (b'{"tern_format": 2, "benchmarks": []}', "the format of a later Tern"),
        (b"[" * 100_000, "not JSON"),
        (b'{"benchmarks": {}}', "bad.json is no result file"),
        (b'{"benchmarks": []}', "bad.json has no results"),
        (b'{"benchmarks": [1, {"name": "x", "stats": {"median": -1}}]}', "benchmark 2 is left out"),
        (b'{"benchmarks": [{"name": "x", "stats": {"median": NaN}}]}', "no median time"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_is_named_and_the_rest_goes_on(bench, save, entry, command, content, message):
    if content is not None:
        Path("bad.json").write_bytes(content)
    output = bench(command, "bad.json", save("good.json", entry("kept", "cuda", 1)), status=1)
    assert message in output
    assert "kept" in (output if command == "compare" else Path("report.html").read_text())


def test_an_endless_file_is_refused(bench):
    assert "has more than 256 MiB" in bench("compare", "/dev/zero", status=1)


def test_a_long_text_is_not_copied_for_each_result(bench):
    entries = [{"name": f"n{i}", "stats": {"median": 1}} for i in range(50)]
    machine = {"cpu": {"brand_raw": "x" + "é" * 10_000}}
    Path("a.json").write_text(json.dumps({"machine_info": machine, "benchmarks": entries}))
    bench("compare", "a.json", "--csv", "a.csv")
    records = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert [record["device"] for record in records] == ["x" + "é" * 127] * 50


def test_a_repeated_name_is_not_dropped_in_silence(bench, save, entry):
    file = save("a.json", entry("w", "cuda", 1), entry("w", "cuda", 2))
    assert "benchmark 2 is left out: an earlier one" in bench("compare", file, status=1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_and_windows_line_ends_are_read(bench, entry, encoding):
    text = json.dumps({"benchmarks": [entry('say "NaN"', "cuda", 1)]}, indent=1)
    Path("a.json").write_text(text, encoding=encoding, newline="\r\n")
    assert line_of(bench("compare", "a.json"), "say") == 'say "NaN" 1.000 us'


def test_an_output_never_replaces_an_input(bench, save, entry):
    before = Path(save("a.json", entry("w", "cuda", 1))).read_text()
    assert "is an input" in bench("compare", "a.json", "--csv", "./a.json", status=2)
    assert "is an input" in bench("report", "a.json", "-o", "a.json", status=2)
    assert Path("a.json").read_text() == before


def test_a_file_that_version_0_1_wrote_opens_whole(bench):
    file = Path(__file__).with_name("written_by_0.1.json")
    bench("compare", file, file, "--csv", "a.csv", "--fail-below", "0.99")
    records = list(csv.DictReader(Path("a.csv").read_text().splitlines()))[::2]
    entries = json.loads(file.read_text())["benchmarks"]
    assert [record["name"] for record in records] == [f"{e['group']} (small)" for e in entries]
    medians = [entry["stats"]["median"] for entry in entries]
    assert [float(record["median"]) for record in records] == pytest.approx(medians, rel=1e-8)


def python(*arguments):
    done = subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_pytest_benchmarks_own_files_are_read(bench):
    Path("test_sum.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('start', [1, float('inf')])\n"
        "def test_sum(benchmark, start): benchmark.pedantic(sum, (range(999), start), rounds=5)\n"
    )
    python("pytest", "test_sum.py", "--benchmark-json=whole.json", "--benchmark-save=short")
    saved = next(Path(".benchmarks").glob("*/*.json"))  # which leaves out the rounds
    output = bench("compare", "whole.json", saved, "--csv", "a.csv")
    assert "0 faster, 0 slower, 2 neutral; geometric mean 1.000x" in output
    theirs = json.loads(Path("whole.json").read_text())["benchmarks"][0]
    ours = next(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert ours["name"] == theirs["fullname"]
    assert float(ours["median"]) == pytest.approx(theirs["stats"]["median"], rel=1e-8)
    bench("report", "whole.json", saved)


def test_pytest_benchmark_reads_ours(bench):
    bench("run", "rope_llama_2_7b_fwd", "--backend=opencl", "--size=small", "--json=ours.json")
    python("pytest_benchmark", "compare", "ours.json", "--csv=theirs")
    (theirs,) = csv.DictReader(Path("theirs.csv").read_text().splitlines())
    (ours,) = json.loads(Path("ours.json").read_text())["benchmarks"]
    assert theirs["name"] == "rope::rope_llama_2_7b_fwd[opencl-small]"
    assert float(theirs["median"]) == ours["stats"]["median"]
