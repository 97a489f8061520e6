"""What tern-bench and the peers replace, and what they leave as it was."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import replace
import results

ROWS = ["rows_gelu_fwd", "rope_llama_2_7b_fwd"]  # the second meets the fault
OUTPUTS = {"--json": Path("old.json"), "--csv": Path("old.csv"), "--markdown": Path("old.md")}


def run(*more, fault=None):
    command = [os.environ["TERN_FAULTY_BENCH"], "run", *ROWS, "--backend=opencl", "--size=small"]
    command += [f"{option}={path}" for option, path in OUTPUTS.items()]
    environment = os.environ | ({"FAULT": fault} if fault else {})
    done = subprocess.run([*command, *more], env=environment, capture_output=True, text=True)
    assert "Sanitizer" not in done.stderr, done.stderr
    return done


def mode(name):
    return Path(name).stat().st_mode & 0o777


def read(name):
    document = json.loads(Path(name).read_text())
    return [entry["group"] for entry in document["benchmarks"]], document.get("partial")


@pytest.mark.parametrize(
    ("fault", "status", "mark"),
    [
        ("interrupt", 128 + signal.SIGINT, "interrupted"),
        ("swap", 1, "failed"),
        ("kill", -signal.SIGKILL, "unfinished"),
    ],
)
def test_a_part_is_marked_and_replaces_nothing(fault, status, mark):
    for path in OUTPUTS.values():
        path.write_text("the baseline")
        path.chmod(0o600)
    assert run(fault=fault).returncode == status
    assert [path.read_text() for path in OUTPUTS.values()] == ["the baseline"] * 3
    assert read("old.partial.json") == (ROWS[:1], mark) and mode("old.partial.json") == 0o600
    assert Path("old.partial.csv").read_text().endswith(f",{mark}\n")
    assert f"only a part of its run ({mark})" in Path("old.partial.md").read_text()

    assert run().returncode == 0
    assert read("old.json") == (ROWS, None) and mode("old.json") == 0o600
    assert set(Path().iterdir()) == set(OUTPUTS.values())


def test_a_part_that_replaces_nothing_has_the_name_that_was_given():
    assert run("no_such_row").returncode == 1
    assert read("old.json") == (ROWS, "failed")
    assert set(Path().iterdir()) == set(OUTPUTS.values())


def test_a_model_is_no_output(bench, save, entry):
    Path("model.safetensors").touch()
    Path("config.json").write_text("{}")
    file = save("a.json", entry("w", "cuda", 1))
    for name in "model.safetensors", "config.json":
        assert "part of a model" in bench("report", file, "-o", name, status=2)


@pytest.fixture(params=["tern-bench", "peers"])
def write(request, save, entry):
    """Writes some kilobytes to a path, in a shell, after `setup`."""
    if request.param == "peers":
        script = "import replace, signal, sys; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); "
        script += "replace.replace_file(replace.Path(sys.argv[1]), b'</html>' * 999)"
        command = [sys.executable, "-B", "-c", script]
    else:
        command = [os.environ["TERN_BENCH"], "report", save("a.json", entry("w", "cuda", 1)), "-o"]
    environment = os.environ | {"PYTHONPATH": str(Path(replace.__file__).parent)}

    def write(path, setup=":"):
        shell = ["sh", "-c", f'{setup}; exec "$@"', "sh", *command, path]
        return subprocess.run(shell, env=environment).returncode

    return write


def test_a_file_behind_a_link_is_replaced_whole(write):
    target = Path("site/page.html")
    target.parent.mkdir()
    target.write_text("old")
    target.chmod(0o640)
    Path("link").symlink_to(target)
    assert write("link", "ulimit -c 0; ulimit -f 1") == -signal.SIGXFSZ
    assert target.read_text() == "old" and len(os.listdir("site")) == 2
    assert write("link") == 0
    assert "</html>" in target.read_text() and mode(target) == 0o640
    assert Path("link").is_symlink() and os.listdir("site") == ["page.html"]


def test_a_live_draft_and_a_users_files_are_spared(write):
    Path("page.html.1.new").touch()
    with replace.draft_for(Path("page.html").resolve()) as draft:
        draft.touch()
        assert write("page.html") == 0
        assert draft.exists() and Path("page.html.1.new").exists()


def test_standard_output_keeps_what_its_file_had(write):
    Path("log").write_text("earlier\n")
    assert write("/dev/stdout", "exec >>log") == 0
    assert Path("log").read_text().startswith("earlier\n") and "</html>" in Path("log").read_text()


def test_the_peers_part_is_marked_and_replaces_nothing(entry):
    rows = [results.Row("s", "w", tern={"cuda": entry("w", "cuda", 1) | {"group": "w"}})]
    Path("old.json").write_text("the baseline")
    Path("old.json").chmod(0o600)
    file = results.RunFile(Path("old.json"))
    file.write(results.document(rows, "interrupted"), is_whole=False, is_last=True)
    assert Path("old.json").read_text() == "the baseline"
    assert read("old.partial.json") == (["w"], "interrupted") and mode("old.partial.json") == 0o600
    file.write(results.document(rows, None), is_whole=True, is_last=True)
    assert read("old.json") == (["w"], None) and os.listdir() == ["old.json"]
