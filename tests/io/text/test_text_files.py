import polars as pl
import pytest

import donorpool as dp

CLEAN = "id,code,age,note\n1,0389,1.50,é\n2,0389,,x\n"
FILLED = "id,code,age,note,age_imputed,age_donor\n1,0389,1.50,é,false,\n2,0389,1.50,x,true,1\n"


def fill(path, target="age", **options):
    output = path.with_name("out.csv")
    dp.impute(path, target, **options).save(output)
    return output.read_bytes()


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text,
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", "|"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("age", "AGE").replace("code", " Code "),
        lambda text: 'Stays, by age\n"Year:\n2010",,,\n\n' + text,
        lambda text: "sep=,\n" + text,
        lambda text: text + "\n\n",
        lambda text: text.replace("\n2", "\n\n,,,\n  \n2"),
        lambda text: text + "Total,,1.50,\n\nSource: the register\nFigures are not final,,,\n",
        lambda text: text.replace(",x", ',"a ""b"",\nc"') + "\n",
    ],
)
@pytest.mark.parametrize("id", [None, "id"])
def test_a_file_leaves_as_it_came(csv, respell, id):
    assert fill(csv(respell(CLEAN)), by="code", id=id) == respell(FILLED).encode()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_kept(csv, encoding):
    path = csv(CLEAN.encode(encoding))
    with pytest.raises(dp.FileError, match="--encoding"):
        fill(path)
    assert fill(path, reading=dp.Reading(encoding=encoding)) == FILLED.encode(encoding)


def test_a_late_leading_zero_and_a_late_bad_byte_are_noticed(csv):
    text = "code,age\n" + "10,1\n" * 250_000 + "010,2\n010.0,3\n0100,4\n010,\n"
    filled = fill(csv(text), within="code").decode()
    assert filled.endswith("10,1,false,\n010,2,false,\n010.0,3,false,\n0100,4,false,\n010,2,true,250001\n")
    with pytest.raises(dp.FileError, match="--encoding"):
        fill(csv(text.encode() + b"\xe9,1\n"))


def test_values_are_donated_digit_for_digit(csv):
    assert fill(csv("y\n9007199254740993\n\n"), "y") == (
        b"y,y_imputed,y_donor\n9007199254740993,false,\n9007199254740993,true,1\n"
    )
    assert dp.impute(csv("y,x\n20,a\n-9,a\n,a\n"), "y", missing={"y": -9}).data["y"].to_list() == [20] * 3


def test_a_row_of_empty_fields_is_a_record_when_the_job_names_every_column(csv):
    assert dp.impute(csv("x,y\na,1\n,8\n,\n\na,\n\n"), "y", by="x").data["y_imputed"].to_list() == [
        0,
        0,
        1,
        1,
    ]


def test_a_category_named_total_is_no_footnote(csv):
    assert dp.impute(csv("kind,y\nTotal,1\nPart,2\nTotal,\n"), "y", within="kind").data["y"].to_list() == [
        1,
        2,
        1,
    ]


@pytest.mark.parametrize("row", ["3,0389,4,x,extra", '3,5" disk,4,x', '3,"open,4,x', '3,"a"b,4,x'])
def test_a_malformed_row_is_named(csv, row):
    with pytest.raises(dp.FileError, match="line 4 "):
        dp.build_classes(csv(f"{CLEAN}{row}\n4,0389,5,x\n"), "age")


def test_repeated_and_blank_names_pass_through_unless_asked_for(csv):
    path = csv("a,a,,y\n1,2,3,4\n5,6,7,\n")
    assert fill(path, "y") == b"a,a,,y,y_imputed,y_donor\n1,2,3,4,false,\n5,6,7,4,true,1\n"
    with pytest.raises(dp.SettingsError, match="Rename"):
        fill(path, "y", by="a")


def test_a_second_run_on_our_own_file_keeps_the_first_runs_flags(csv):
    resaved = (
        FILLED.replace("true", "TRUE").replace("false", "FALSE").replace("1.50,x", "7,x") + "3,0389,,y,,\n"
    )
    assert fill(csv(resaved), id="id").decode().splitlines()[2:] == [
        "2,0389,7,x,true,1",
        "3,0389,1.50,y,true,1",
    ]


def test_text_becomes_numbers_only_where_nothing_is_lost(csv):
    schema = dp.impute(csv(CLEAN), "age").data.schema
    assert (schema["id"], schema["code"], schema["age"]) == (pl.Int64, pl.String, pl.String)


@pytest.mark.parametrize(
    ("content", "name"), [("", "in.csv"), ("y\n1\n", "in.parquet"), ("y\n1\n", "in.xlsx")]
)
def test_an_unreadable_file_gets_our_error(csv, content, name):
    with pytest.raises(dp.FileError, match=name):
        dp.impute(csv(content, name), "y")


@pytest.mark.parametrize("last", ["Anna Maria Lopez,,", "A-3", "Total,a,"])
def test_a_last_record_is_not_taken_for_a_footnote(csv, last):
    assert dp.impute(csv(f"name,x,y\nJo Silva,a,1\n{last}\n"), "y", id="name").data["y"].to_list() == [1, 1]


@pytest.mark.parametrize("header", ["a;b;c", "Survey, wave 2\nYear:;2010;\n\na;b;c", ";b;c"])
def test_the_header_is_found_without_any_name_to_go_by(csv, header):
    model = dp.fit_normal(csv(header + "\n1,5;2,5;3,5\n2,5;1,5;0,5\n4,5;;1,5\n3,5;2,0;2,5\n"))
    assert (model.columns[-2:], model.mean[-1]) == (("b", "c"), pytest.approx(2))


@pytest.mark.parametrize("mark", [",", "|", "\t"])
@pytest.mark.parametrize("last", ["z", "", None])
def test_quoted_separators_and_short_rows_do_not_shift_a_fill(csv, tmp_path, mark, last):
    rows = [["id", "^y$", "end"], [f'"a{mark}""1"""', f'"x{mark}y"', "z"], [f'"b{mark}{mark}"', '""', last]]
    source = csv("".join(mark.join(field for field in row if field is not None) + "\n" for row in rows))
    dp.impute(source, "^y$", id="id").save(tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv", separator=mark).row(1)
    assert written == (f"b{mark}{mark}", f"x{mark}y", last or None, True, f'a{mark}"1"')


def test_a_fence_around_a_pasted_table_is_no_record(csv):
    assert dp.impute(csv("```csv\nid,y\n1,5\n2,\n```\n"), "y", id="id").audit["record"].to_list() == [2]
