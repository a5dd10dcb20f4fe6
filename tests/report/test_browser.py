"""The pages in Chromium, driven over WebDriver."""

import json
import os
import re
import shutil
import subprocess
from http.client import HTTPConnection

import polars as pl
import pytest

import donorpool as dp
from donorpool.cli.demo import generate_stays

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
if hasattr(os, "geteuid") and os.geteuid() == 0:
    FLAGS.append("--no-sandbox")
VISIBLE_ROWS = (
    "[...document.querySelectorAll('.scrolls tbody tr')].filter(r => r.offsetHeight).map(r => r.innerText)"
)


class Browser:
    def __init__(self, port, binary, folder):
        self.port = port
        self.folder = folder
        self.session = "/session"
        wanted = {
            "goog:chromeOptions": {"binary": binary, "args": FLAGS},
            "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
        }
        self.session += "/" + self.send("", capabilities={"alwaysMatch": wanted})["sessionId"]

    def send(self, path, verb="POST", **body):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(verb, self.session + path, json.dumps(body))
            response = connection.getresponse()
            value = json.load(response)["value"]
        finally:
            connection.close()
        assert response.status == 200, value
        return value

    def open(self, result):
        """Fails on any message in the console, and on any request but for the page itself."""
        path = self.folder / f"{len(list(self.folder.iterdir()))}.html"
        result.report(path)
        self.send("/se/log", type="performance")
        self.send("/url", url=path.as_uri())
        events = (json.loads(e["message"])["message"] for e in self.send("/se/log", type="performance"))
        asked = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
        urls = {own["request"]["url"] for own in asked if own["documentURL"] == path.as_uri()}
        assert {url for url in urls if not url.startswith("data:")} == {path.as_uri()}
        assert self.send("/se/log", type="browser") == []

    def value(self, expression):
        return self.send("/execute/sync", script=f"return {expression}", args=[])

    def search(self, text):
        (box,) = self.send("/element", using="css selector", value="input").values()
        self.send(f"/element/{box}/clear")
        self.send(f"/element/{box}/value", text=text)
        assert self.send("/se/log", type="browser") == []
        return self.value(VISIBLE_ROWS)

    def fits_a_phone(self):
        metrics = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        self.send("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=metrics)
        return self.value("document.documentElement.scrollWidth") <= 360


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    binary = shutil.which("chromium") or shutil.which("google-chrome")
    driver = shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    with subprocess.Popen([driver, "--port=0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            started = (re.search(r"successfully on port (\d+)", line) for line in process.stdout)
            opened = Browser(int(next(filter(None, started))[1]), binary, tmp_path_factory.mktemp("pages"))
            yield opened
            opened.send("", "DELETE")
        finally:
            process.terminate()


def test_thousands_of_codes_can_be_searched(browser):
    stays = generate_stays()[0]
    assert stays["diagnosis"].n_unique() > 2000
    browser.open(dp.impute(stays, "age", by="diagnosis", within="sex", id="id"))
    assert browser.value("document.querySelectorAll('svg').length") == 5
    assert len(browser.value(VISIBLE_ROWS)) > 30
    (newborns,) = browser.search("v3000")
    assert "V3000" in newborns
    folded = browser.value("document.querySelector('details').lastChild.textContent").split()[-1]
    assert folded in browser.search(folded)[0]
    assert browser.search("(.*") == []
    assert browser.fits_a_phone()


def test_a_ten_row_file(browser, ten):
    browser.open(dp.impute(ten, "age", by="ward", id="id"))
    assert "Both gaps in age" in browser.value("document.body.innerText")
    assert browser.fits_a_phone()


def test_names_and_codes_stay_text(browser):
    name = "</title><u>$\\frac{$"
    by = "</script><u>{{ 7 }}"
    codes = [f'{n}"><u>x</u>' for n in range(12)]
    values = ["</svg><u>$x^$", "_a & 漢字", "<!--"]
    rows = [
        (code, values[(n + k % 2) % 3] if k % 5 else None) for n, code in enumerate(codes) for k in range(40)
    ]
    browser.open(dp.impute(pl.DataFrame(rows, [by, name], orient="row"), name, by=by, method="cells"))
    assert browser.value("document.querySelectorAll('u').length") == 0
    assert name in browser.value("document.title")
    assert set(values) <= set(browser.value("[...document.querySelectorAll('text')].map(t => t.textContent)"))
    (row,) = browser.search(codes[11])
    assert f"{by}: {codes[11]}" in row

    items = pl.DataFrame({name: range(9), by: [1, 5, 2] * 3, "c": [3, 1, 4, 1, 5, 9, 2, 6, 5]})
    browser.open(dp.cluster_variables(items, items.columns))
    assert browser.value("document.querySelectorAll('u').length") == 0
    assert name in browser.value("[...document.querySelectorAll('text')].map(t => t.textContent)")
    assert browser.fits_a_phone()
