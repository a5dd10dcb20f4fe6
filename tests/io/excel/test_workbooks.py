from datetime import datetime

import openpyxl
import pytest

import donorpool as dp

_ = None


@pytest.fixture
def book(tmp_path):
    def write(*sheets):
        made = openpyxl.Workbook()
        made.remove(made.active)
        for rows in sheets:
            sheet = made.create_sheet()
            for row in rows:
                sheet.append(row)
        made.save(tmp_path / "in.xlsx")
        return tmp_path / "in.xlsx"

    return write


def test_only_the_gaps_and_flags_change(book, tmp_path):
    rows = [["Stays, 2024"], [], ["code", "Age ", "day"], ["0389", 40, datetime(2024, 1, 2)], []]
    rows += [[389, _, _], ["Total", 40], ["Source: the hospital"]]
    source = book([["Read me first"]], rows)
    made = openpyxl.load_workbook(source)
    made.worksheets[1]["A6"].number_format = "0000"
    made.worksheets[1]["C6"] = "=1+1"
    made.worksheets[1]["C6"].data_type = "s"
    made.save(source)
    dp.impute(source, "age").save(tmp_path / "out.xlsx")
    notes, sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").worksheets
    assert notes["A1"].value == "Read me first"
    assert list(sheet.values)[2:] == [
        ("code", "Age ", "day", "Age_imputed", "Age_donor"),
        ("0389", 40, datetime(2024, 1, 2), False, _),
        (_,) * 5,
        (389, 40, "=1+1", True, 1),
        ("Total", 40, _, _, _),
        ("Source: the hospital", _, _, _, _),
    ]
    assert (sheet["A6"].number_format, sheet["C6"].data_type) == ("0000", "s")


def test_text_stays_text_in_a_new_workbook(csv, tmp_path):
    dp.impute(csv("=name,code,y\n=1+1,0389,#N/A?\n@x,010,\n"), "y").save(tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in sheet[2]][:2] == ["=1+1", "0389"]
    assert {cell.data_type for row in sheet["A1:C3"] for cell in row} == {"s"}


@pytest.mark.parametrize(("cell", "words"), [("#DIV/0!", "row 3.*#DIV/0!"), ("=A2+A3", "never calculated")])
def test_a_cell_without_a_value_is_no_gap(book, cell, words):
    with pytest.raises(dp.DonorpoolError, match=words):
        dp.impute(book([["y", "x"], [1, 1], [2, 1], [cell, 1]]), "y")


def test_a_real_workbook_with_notes_around_its_tables(data_folder):
    source = data_folder / "formats" / "readxl_deaths.xlsx"
    with pytest.raises(dp.SettingsError, match=r"'arts', 'other'.*--sheet"):
        dp.impute(source, "Age")
    filled = dp.impute(source, "age", missing={"age": 69}, reading=dp.Reading(sheet="Arts")).data
    assert (filled.height, filled["Age_imputed"].sum(), filled["Name"][-1]) == (10, 2, "George Michael")
