import html
import re

import polars as pl
import pytest


@pytest.fixture(scope="session")
def words():
    """All the text of a page, its figures' labels included."""

    def text_of(page):
        shown = re.sub(r"<(style|script)>.*?</\1>", "", page, flags=re.S)
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", shown)).split())

    return text_of


@pytest.fixture(scope="session")
def ten():
    ages = [31.25, 45.5, None, 52.75, 38.5, 41.25, 703.5, None, 661.25, 817.75]
    return pl.DataFrame({"id": range(770001, 770011), "ward": ["Alder"] * 6 + ["Birch"] * 4, "age": ages})
