"""tern-bench report, in Chromium."""

import os
import shutil
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
import results
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

DEFAULTS = {"seq": 4096, "head_size": 128, "percent": 100, "batch": 16, "heads": 32, "margin": 4}


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    # Chromium has no sandbox for root. The last flag keeps it off the network.
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1200,900"):
        options.add_argument(flag)
    options.add_argument("host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost")
    driver = shutil.which("chromedriver")
    assert driver, "chromedriver is missing"
    with webdriver.Chrome(service=Service(driver), options=options) as chromium:
        yield chromium


@pytest.fixture
def find(browser):
    """Opens report.html. Gives a function from a selector to elements."""

    def select(selector, within=browser):
        if browser.current_url != Path("report.html").resolve().as_uri():
            browser.get(Path("report.html").resolve().as_uri())
        return within.find_elements(By.CSS_SELECTOR, selector)

    return select


@pytest.fixture
def report(bench, save, entry):
    """cuda takes 100 us, with rounds from 50 to 150, and the peers 200 and 400 us."""
    sweep = []
    for changed in (None, *DEFAULTS):
        name = f"rope_sweep_{changed or 'default'}_grad"
        parameters = {
            key: value // 2 if key == changed else value for key, value in DEFAULTS.items()
        }
        sweep += [
            entry(name, "torch/eager", 400, suite="rope_sweep"),
            entry(name, "torch/compile", 200, suite="rope_sweep"),
            entry(name, "cuda", 100, noise=0.5, suite="rope_sweep", parameters=parameters),
        ]
    work = {"suite": "gemm", "flops": 1e10, "bytes": 1e8, "ceiling_seconds": 5e-5}
    products = [
        entry("gemm_a", "cuda", 100, **work),
        entry("gemm_a", "torch/eager", 50, suite="gemm"),
    ]
    bench("report", save("rope.json", *sweep), save("gemm.json", *products), "--plots", "plots")


def plot(find, name):
    return find(f'a[download="{name}.svg"]')[0].find_element(By.XPATH, "..")


def test_the_summary_and_tables_have_the_figures(report, find):
    lines = [line.text for line in find("tr")]
    assert "rope_sweep cuda 7 of 7 - the best peer, in 7 2.000x 2.000x 2.000x" in lines
    assert "gemm cuda 1 of 1 - the best peer, in 1 0.500x 0.500x 0.500x" in lines
    assert "workload torch/eager torch/compile cuda" in lines
    assert "rope_sweep_seq_grad 400.0 us 200.0 us 100.0 us" in lines


def test_a_bar_is_as_long_as_its_ratio(report, find):
    figure = plot(find, "bars-gemm")
    (bar,) = find(".bar", figure)
    (tick,) = (text.rect for text in find("text", figure) if text.text == "1")
    to_one = tick["x"] + tick["width"] / 2 - bar.rect["x"]
    assert bar.rect["width"] / to_one == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("parameter", DEFAULTS)
def test_a_sweeps_band_spans_20_to_80_percent(report, find, parameter):
    figure = plot(find, f"sweep-{parameter}")
    eager, _, _, _, cuda, _ = (circle.rect["y"] for circle in find("circle", figure))
    pixels_per_us = (cuda - eager) / 300
    # Of 21 rounds 5 us apart, these quantiles lie 6.3 steps each side of the median.
    assert find(".band", figure)[2].rect["height"] / pixels_per_us == pytest.approx(63, abs=3)


def test_the_roofline_has_peers_and_measured_roofs(report, find):
    figure = plot(find, "roofline")
    tips = [title.get_attribute("textContent") for title in find("circle title", figure)]
    assert sorted(tips) == ["gemm_a: 100 TFLOP/s", "gemm_a: 200 TFLOP/s"]
    assert "the best copy, 2000 GB/s" in figure.text


def test_no_label_leaves_its_plot(report, find):
    assert len(find("svg")) == 9
    for svg in find("svg"):
        box = svg.rect
        for text in (text.rect for text in find("text", svg)):
            for start, size in (("x", "width"), ("y", "height")):
                assert box[start] <= text[start] <= box[start] + box[size] - text[size]


def test_a_plot_can_be_saved(report, find, browser):
    browser.execute_cdp_cmd(
        "Page.setDownloadBehavior", {"behavior": "allow", "downloadPath": os.getcwd()}
    )
    find('a[download="roofline.svg"]')[0].click()
    deadline = time.monotonic() + 60
    saved = Path("roofline.svg")
    while not (saved.exists() and saved.stat().st_size) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert saved.read_text() == Path("plots/roofline.svg").read_text()
    assert ElementTree.parse(saved).getroot().tag == "{http://www.w3.org/2000/svg}svg"


def test_names_stay_text(bench, save, entry, find):
    name = "../\"'><img src=x onerror=alert(1)></svg><script>alert(1)</script>&amp;"
    facts = {"suite": name, "device": name + "\uffff", "flops": 1, "bytes": 1}
    file = save("a.json", entry(name, name, 1, **facts), entry(name, "b", 2, **facts))
    bench("report", file, "--plots", "plots")
    assert not find("img, script")
    assert find("h2")[1].text == name and name in [cell.text for cell in find("td")]
    assert sorted(os.listdir()) == ["a.json", "plots", "report.html"]
    for path in Path("plots").iterdir():
        assert name in "".join(ElementTree.parse(path).getroot().itertext())


def test_a_run_beside_the_peers_ends_in_a_report(entry, find):
    row = results.Row("rope", "w", tern={"cuda": entry("w", "cuda", 10)})
    row.peers["eager"] = results.peer_entry(row, "eager", [3e-5] * 3, {"device": "Chip"})
    page = results.report(Path(os.environ["TERN_BENCH"]), results.document([row], None))
    Path("report.html").write_bytes(page)
    assert "3.00x, 10.00 us" in plot(find, "bars-rope").text
