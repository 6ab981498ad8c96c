"""Files as people save them give what a clean file gives, or a message that names the option to give."""

import json
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from streamest.core.durations import SECOND
from streamest.core.errors import UserError
from streamest.engine.time.stamps import to_nanoseconds
from streamest_adapters.tables import open_table
from tests.support.tables import nanoseconds

NAN = np.nan
CLEAN = "t,x,y\n0,1.5,1234.5\n1,-2.25,\n2,3,7\n"


def column(*cells):
    return "v;other\n" + "".join(f"{cell};1\n" for cell in cells)


SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": "t;x;y\n0;1,5;1.234,5\n1;-2,25;\n2;3;7\n",
    "quoted decimal commas": 't,x,y\n0,"1,5","1234,5"\n1,"-2,25",\n2,3,7\n',
    "thousands": 't,x,y\n0,1.5,"1,234.5"\n1,(2.25),\n2,3,7',
    "typographic": "t;x;y\n0;１.５;1\u202f234,5\n1;−2.25;\n2;3;7\n",
    "title": "Rig 4, left side, second run, cold\n\n" + CLEAN,
    "padded details": "Operator,Smith,\nRate,100,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "groups and units": "Clock,Readings,\n" + CLEAN.replace("y\n", "y\ns,[mm],n/a\n"),
    "commented header": "# " + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n , ,\n"),
    "spaces and case": ' T , X, Y \n0, 1.5 , "1234.5"\n1, -2.25, \n2, 3, 7\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "short row": CLEAN.replace("25,", "25"),
    "total": CLEAN + "Total,2.25,1241.5\n",
    "inch marks and line breaks": 't,x,y,note\n0,1.5,1234.5,5" pipe\n1,-2.25,,"a\n1,2"\n2,3,7,6" pipe\n',
    "several last rows": CLEAN + "Min,-2.25,7\nMax,3,1234.5\n\n(3 rows affected)\n",
    "details beside the units": "t,x,y,Start,\ns,V,V,0.0\n0,1.5,1234.5,\n1,-2.25,,\n2,3,7,\n",
    "commas in the details and numbers": "Range: -5,00 V, 5,00 V\nt\tx\ty\t\n"
    "0,0\t1,5\t1234,5\n1,0\t-2,25\t\n2,0\t3,0\t7,0\n",
    "a repeated name that is not used": "t,u,x,u,y\n0,0,1.5,0,1234.5\n1,0,-2.25,0,\n2,0,3,0,7\n",
    "spaces": "# Rig 4\n#  t  x  y\n  0   1.5  1234.5\n  1  -2.25\n  2   3     7 \n",
    "header again": CLEAN.replace("\n2,", "\nt,x,y\n2,"),
    "a time for each signal": "x time,x,y time,y\n0,1.5,0,1234.5\n1,-2.25,2,7\n2,3,,\n".replace(
        " time", " time (s)"
    ),
    "InfluxDB": "\n".join(
        f"#datatype,string,long,dateTime,double,string\n,result,table,_time,_value,_field\n{rows}"
        for rows in (",,0,0,1.5,x\n,,0,1,-2.25,x\n,,0,2,3,x\n", ",,1,0,1234.5,y\n,,1,2,7,y\n")
    ),
    "details as wide as the header": "TOA5,site,CR6\n" + CLEAN,
    "newest first": "t,x,y\n2,3,7\n1,-2.25,\n0,1.5,1234.5\n",
    "WinCC": "VarName,TimeString,VarValue,Validity\nx,0,1.5,1\ny,0,1234.5,1\nx,1,-2.25,1\n"
    'x,2,3,1\ny,2,7,1\n"$RT_OFF$",3,0,2\n"$RT_COUNT$",7,,,,\n',
    "Home Assistant": "entity_id,state,last_changed\nx,1.5,0\nx,-2.25,1\nx,3,2\ny,1234.5,0\ny,7,2\n",
    "long form": "Time,Tag Name,Value\n0,x,1.5\n0,y,1234.5\n1,x,-2.25\n2,y,7\n2.0,x,3\n",
    "long form, tag by tag": "tag,time,value\ny,0,1234.5\ny,2,7\nx,0,1.5\nx,1,-2.25\nx,2,3\n",
    "long form, newest first": "tag,time,value\ny,2,7\nx,2,3\nx,1,-2.25\ny,0,1234.5\nx,0,1.5\n",
    "long form, in pages": "tag,time,value\nx,0,1.5\nx,1,-2.25\ny,0,1234.5\nx,2,3\ny,2,7\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(table, text):
    opened = table(text)
    rows = opened.read(["x", "y"], time=opened.time or "t")
    assert_array_equal(rows.numbers["x"], [1.5, -2.25, 3])
    assert_array_equal(rows.numbers["y"], [1234.5, NAN, 7])
    assert rows.times.tolist() == [0, SECOND, 2 * SECOND]
    assert not opened.unreadable


def test_details_as_wide_as_the_header(table):
    assert table("Operator,Smith\nRate,100\n\nt,x\n0,1\n").names == ["t", "x"]


def test_one_column(table):
    assert table("x\n1,5\n2,25\n").read(["x"]).numbers["x"].tolist() == [1.5, 2.25]


def test_numbers_as_names_need_the_header_line(table):
    with pytest.raises(UserError, match="--header-line"):
        table("t,400,500\n0,1,2\n")
    assert table("Spectra\nt,400,500\n0,1,2\n", header_line=2).read(["500"]).numbers["500"].tolist() == [2]


def test_names_that_polars_reads_as_patterns(table):
    assert table("*,^a.*$\n1,2\n").read(["^a.*$", "*"]).numbers == {"*": [1], "^a.*$": [2]}


def test_cells_that_are_no_reading_are_counted(table):
    opened = table(column("Bad", "#N/A", "", "NaN", "1e999", "10²", "TRUE", "off", "2"))
    assert_array_equal(opened.read(["v", "V"]).numbers["v"], [NAN] * 6 + [1, 0, 2])
    assert opened.unreadable == {"v": 5}
    assert opened.notes() == ["v: 5 unreadable cells taken as no reading, such as 'Bad' on line 2"]


@pytest.mark.parametrize(
    ("text", "decimal", "first"),
    [
        (column("1,234", "0,5"), None, 1.234),
        (column("1,234", "1,234,567"), None, 1234),
        (column("1.234", "2,5"), None, 1234),
        (column("1.234", "0.125"), None, 1.234),
        (column("1,234"), ",", 1.234),
        (column("1,234"), ".", 1234),
        (column("1.234"), ",", 1234),
        ("v;w\n1,234;0,5\n", None, 1.234),
        ("v,w\n1.234,1\n", None, 1.234),
    ],
)
def test_decimal_mark_is_shown_or_stated(table, text, decimal, first):
    assert table(text, decimal=decimal).read(["v"]).numbers["v"][0] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (column("7", "1,234"), r"line 3, column 'v': '1,234' .* --decimal"),
        (column("1.234"), "--decimal"),
        ("v;w\n1,234;0.5\n", "--decimal"),
        ("v\tw\n1.234\t0,5\n", "--decimal"),
        (column("1.5", "2,5"), "line 3.* --decimal"),
        ("v,w\n1,5,2,5\n", "line 2 has more cells"),
        ('v,w\n1,"open\n2,3\n', "line 2 has a quote"),
        ("v,v\n1,2\n3,4\n", "could be any of the columns"),
        ("vee,w\n1,2\n", "no column 'v'. The nearest are 'vee'"),
        ("v,w\n", "no rows"),
        ("\n \n", "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
    ],
)
def test_refusals_name_the_file_and_the_cause(table, text, message):
    with pytest.raises(UserError, match=rf"data\.csv.*{message}"):
        table(text).read(["v"])


@pytest.mark.parametrize(
    ("columns", "rows", "message"),
    [(10_001, "1\n", "10,000 columns"), (9000, "1\n" * 9000, "fewer cells"), (2, "1" * 2**22, "longer than")],
    ids=["columns", "short rows", "long line"],
)
def test_limits(table, columns, rows, message):
    with pytest.raises(UserError, match=message):
        table(",".join(f"c{at}" for at in range(columns)) + "\n" + rows).read(["c0"])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["°C", "Größe µm²", "débit m³/h", "€"])
def test_usual_encodings_need_no_option(table, encoding, name):
    text = f"t\t{name}\n" + "".join(f"{t}\t{t / 2}\n" for t in range(9))
    assert table(text.encode(encoding)).read([name]).numbers[name].tolist() == [t / 2 for t in range(9)]


def test_cells_that_tell_of_a_fault_are_told_from_fillers(table):
    cells = ["1", "NaN", "Bad Input", "", "#N/A", "I/O Timeout", "NULL", "-", "1e300", "#DIV/0!", "2"]
    (chunk,) = table(column(*cells)).chunks(["v", "other"])
    assert {name: rows.tolist() for name, rows in chunk.faulty.items()} == {"v": [2, 5, 8, 9]}


def test_rows_that_run_newest_first_are_sorted_across_blocks(table, small_blocks):
    rows = table("t,v\n" + "".join(f"{n // 2},{n}\n" for n in range(399, -1, -1))).read(["v"], time="t")
    assert rows.numbers["v"].tolist() == list(range(400))
    assert (rows.times // SECOND).tolist() == [n // 2 for n in range(400)]
    assert rows.lines.tolist() == list(range(401, 1, -1))


@pytest.mark.parametrize(
    ("head", "names"),
    [
        (",Time,1,2\nS/N,,111,111\nType,,L1,L1\nProperty,,Temp,RH\n1,", ["Property", "Time", "Temp", "RH"]),
        (",Temp,RH\n", ["time", "Temp", "RH"]),
    ],
    ids=["headed in another row", "pandas"],
)
def test_a_time_column_needs_no_name_in_the_header(table, head, names):
    assert table(head + "2025-03-14 08:00:00,5,60\n").names == names


def test_stated_encoding(table):
    assert table("v,расход\n1,2\n".encode("cp1251"), encoding="cp1251").names == ["v", "расход"]
    assert table("v\t°C\n1\t2\n".encode("utf-16"), encoding="utf-16").read(["°c"]).numbers["°c"] == [2]


def test_a_mark_holds_for_the_whole_file(table, small_blocks):
    assert table(column("0,5", *["1,234"] * 50)).read(["v"]).numbers["v"][-1] == 1.234
    with pytest.raises(UserError, match="line 52"):
        table(column(*["0.5"] * 50, "1,5")).read(["v"])


def test_chunks_keep_line_numbers_across_quoted_line_breaks(table, small_blocks):
    text = "x,note\n" + "".join(f'{row},"one\ntwo"\n\n' for row in range(40))
    chunks = list(table(text).chunks(["x"], texts=["note"]))
    assert len(chunks) > 5
    assert chunks[-1].done == 1
    assert np.concatenate([chunk.lines for chunk in chunks]).tolist() == list(range(2, 122, 3))
    assert {note for chunk in chunks for note in chunk.texts["note"]} == {"one\ntwo"}


@given(st.lists(st.floats(-1e100, 1e100), min_size=1, max_size=20), st.booleans())
def test_floats_are_read_exactly(table, values, commas):
    cells = [repr(value).replace(".", "," if commas else ".") for value in [0.5, *values]]
    assert table(column(*cells)).read(["v"]).numbers["v"][1:].tolist() == values


NUMERIC_STAMPS = (
    st.integers(-(10**9), 7 * 10**9)
    | st.integers(10**17, 7 * 10**18)
    | st.floats(-1e9, 7e9)
    | st.floats(1e11, 7e12)
    | st.floats(1e14, 7e15)
    | st.floats(1e17, 7e18)
)
ISO_STAMPS = st.builds(
    lambda moment, gap, fraction, zone: moment.isoformat(gap, "seconds") + fraction + zone,
    st.datetimes(datetime(1800, 1, 1), datetime(2220, 1, 1)),
    st.sampled_from("T "),
    st.from_regex(r"(\.[0-9]{1,12})?", fullmatch=True),
    st.sampled_from(["", "Z", "+05:30", "-0800", "+01"]),
)


@given(st.lists(NUMERIC_STAMPS.map(repr), min_size=1) | st.lists(ISO_STAMPS, min_size=1))
def test_times_agree_with_the_engine(table, stamps):
    stamps = sorted([stamps[0], *stamps], key=to_nanoseconds)
    rows = table("v,w\n" + "".join(f"{stamp},1\n" for stamp in stamps), dates="none").read([], time="v")
    assert rows.times.tolist() == [to_nanoseconds(stamp) for stamp in stamps]
    assert rows.spelled.to_list() == stamps


def test_a_stated_time_unit(table):
    assert table(column("1", "2,5")).read([], time="v", time_unit="ms").times.tolist() == [10**6, 2_500_000]


@pytest.mark.parametrize(
    ("cell", "dates"),
    [
        ("13/03/2024 20:05:00", None),
        ("3/13/2024 8:05 PM", None),
        ("13.03.2024 20:05:00,000", None),
        ("2024/03/13 21:35:00 +01:30", None),
        ("13-Mar-24 20:05:00", None),
        ("March 13, 2024, 20:05 UTC", None),
        ("20240313T200500Z", None),
        ("202403132005", None),
        ("13/03/24 20:05", "dmy"),
        ("45364,8368055556", "serial"),
    ],
)
def test_date_spellings(table, cell, dates):
    assert table(column(cell), dates=dates).read([], time="v").times[0] == nanoseconds(2024, 3, 13, 20, 5)


def test_a_dotted_date_is_not_a_number(table):
    assert table(column("01.03.2024"), decimal=",").read([], time="v").times[0] == nanoseconds(2024, 3, 1)


def test_twelve_in_the_morning_is_midnight(table):
    times = table(column("12:00:01 AM", "12:00:01 PM")).read([], time="v").times
    assert times.tolist() == [SECOND, (12 * 3600 + 1) * SECOND]


def test_a_late_date_settles_the_order_of_early_ones(table, small_blocks):
    text = column(*["02/01/2024 00:00"] * 30, "02/13/2024 00:00")
    assert next(table(text).chunks([], time="v")).times[0] == nanoseconds(2024, 2, 1)


@pytest.mark.parametrize(
    "text",
    [
        "Datum;Uhrzeit;Millitm\n13.03.2024;20:05:00;50\n",
        "Year,Month,Day,Hour,Minute,Second\n2024,3,13,20,5,00.05\n",
        "t_stamp,x\n1710360300050,1\n",
    ],
)
def test_a_time_is_found_and_put_together(table, text):
    opened = table(text)
    (time,) = opened.read([], time=opened.time_columns()[0]).times
    assert time == nanoseconds(2024, 3, 13, 20, 5) + SECOND // 20


def test_date_and_time_in_two_columns(table):
    times = table("Date,Time,x\n2024-03-13,23:59:59,1\n2024-03-14,00:00:00,2\n").read([], time="time").times
    assert times.tolist() == [nanoseconds(2024, 3, 14) - SECOND, nanoseconds(2024, 3, 14)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024 08:00"], "line 2.*--dates dmy or --dates mdy"),
        (["13/02/24 08:00"], "--dates dmy or --dates ymd"),
        (["13/02/2024 08:00", "02/14/2024 08:00"], "line 3.*does not fit"),
        (["45352.3333333333"], "--dates serial"),
        (["1", "soon"], "line 3.*'soon' is not a time"),
        (["1", ""], "line 3.*needs a time"),
        (["1", "nan"], "line 3.*not a time"),
        (["08:30"], "not a time"),
        (["2024-02-30 08:00:00"], "not a time"),
        (["2024-02-03 08:00:00", "9999-02-03 08:00:00"], "line 3"),
        (["20241313200500"], "250 years"),
    ],
)
def test_doubtful_times_are_refused(table, cells, message):
    with pytest.raises(UserError, match=message):
        table(column(*cells)).read([], time="v")


@pytest.mark.parametrize("order", [["time"], ["tag", "time"]])
def test_long_form_equals_a_pivot_across_blocks(table, small_blocks, order):
    random = np.random.default_rng(0)
    wide = pl.DataFrame({"time": np.arange(150)} | {tag: random.integers(0, 99, 150) for tag in "abc"})
    wide = wide.with_columns(b=pl.when(pl.col("time") % 7 == 0).then("b"))
    long = wide.unpivot(index="time", variable_name="tag").drop_nulls().sort(order)
    rows = table(long.write_csv()).read(["a", "b"], time="time")
    assert_array_equal(
        np.c_[rows.times / SECOND, rows.numbers["a"], rows.numbers["b"]], wide[:, :3].to_numpy()
    )


def test_long_form_keeps_repeats_and_a_clock_that_was_set_back(table):
    rows = table("t,tag,value\n8,a,1\n8,a,2\n8,b,3\n9,a,4\n0,b,5\n1,a,6\n").read(["a"], time="t")
    assert (rows.times // SECOND).tolist() == [8, 8, 9, 0, 1]
    assert_array_equal(rows.numbers["a"], [1, 2, 4, NAN, 6])


def test_long_form_values_of_bad_quality_are_no_reading(table):
    text = "t,tag,value,quality\n0,a,1,Good\n1,b,1,Good\n1,a,0,Bad_CommFailure\n"
    opened = table(text)
    assert_array_equal(opened.read(["a"]).numbers["a"], [1, NAN])
    assert "line 4" in opened.notes()[0]
    assert_array_equal(
        table(text.replace("Good", "192").replace("Bad_CommFailure", "0")).read(["a"]).numbers["a"], [1, NAN]
    )
    coded = text.replace("Good", "0").replace("Bad_CommFailure", "2147483648")
    with pytest.raises(UserError, match="--good-quality"):
        table(coded).read(["a"])
    assert_array_equal(table(coded, good_quality="0").read(["a"]).numbers["a"], [1, NAN])


def test_long_form_reports_a_tag_in_other_spellings(table):
    opened = table("t,tag,value\n0,flow,1\n1,FLOW,2\n2,flow.,3\n")
    assert_array_equal(opened.read(["flow"]).numbers["flow"], [1, NAN, NAN])
    assert opened.notes() == ["flow: rows tagged 'FLOW', 'flow.' were taken for another tag, and not read"]


def test_long_form_leaves_no_column_of_readings_out_in_silence(table):
    assert "without 'temp'" in table("t,sensor,temp,value\n0,a,1.5,2\n").notes()[0]
    assert "temp" in table("t,name,temp,state\n0,pump,1.5,on\n").names


def test_long_form_has_one_time(table):
    with pytest.raises(UserError, match="its times are 't'"):
        table("t,tag,value\n0,a,1\n").read([], time="a")


def test_long_form_can_be_stated_or_denied(table):
    assert table("when,what,much\n0,a,1\n", long_form="when,what,much").names == ["a"]
    assert table("t,name,value\n0,a,1\n", long_form="no").names == ["t", "name", "value"]


@pytest.mark.parametrize("odd", [None, "unavailable", {"values": [0, NAN]}, {"values": [0, False]}])
def test_json_lines_fields_are_named_by_path(table, odd):
    records = [
        {"stamp": {"sec": 1_641_667_732, "nanosec": 350_000_001}, "rig": {"values": [0, 1.5]}, "a.b": True},
        {"stamp": {"sec": 1_641_667_733, "nanosec": 0}, "rig": odd, "a.b": False},
    ]
    opened = table("\n\n".join(map(json.dumps, records)), "data.JSONL")
    rows = opened.read(["rig.values.1", "a\\.b", "a.b"], time="stamp")
    assert rows.numbers["rig.values.1"][0] == 1.5
    assert rows.numbers["a.b"].tolist() == rows.numbers["a\\.b"].tolist() == [1, 0]
    assert rows.times.tolist() == [1641667732350000001, 1641667733000000000]
    assert rows.lines.tolist() == [1, 3]


def test_json_lines_field_that_first_comes_late(table, small_blocks):
    rows = table('{"x": 1}\n' * 30 + '{"lab": "2.5"}\n', "data.jsonl").read(["lab"])
    assert_array_equal(rows.numbers["lab"], [NAN] * 30 + [2.5])


@pytest.mark.parametrize("line", ['{"x": 1', "[1]", '{"x": 1} {"x": 2}', '{"x":' + "[" * 10**5], ids=len)
def test_json_lines_names_a_broken_line(table, line):
    with pytest.raises(UserError, match="line 2"):
        table('{"x": 1}\n' + line, "data.jsonl")


def test_parquet_types(tmp_path):
    path = tmp_path / "data[1].parquet"
    pl.DataFrame(
        {
            "t": pl.Series([1641667732350000001, 1641667733000000000]).cast(pl.Datetime("ns", "Asia/Tokyo")),
            "day": [date(2024, 3, 13)] * 2,
            "pose": [{"x": 1, "on": True}, None],
            "exact": [Decimal("1.25"), None],
            "word": pl.Series(["Bad", "3"], dtype=pl.Categorical),
        }
    ).write_parquet(path)
    opened = open_table(path)
    rows = opened.read(["pose.x", "pose.on", "exact", "word"], time="t")
    assert_array_equal(list(rows.numbers.values()), [[1, NAN], [1, NAN], [1.25, NAN], [NAN, 3]])
    assert rows.times.tolist() == list(map(to_nanoseconds, rows.spelled))
    assert rows.times[0] == 1641667732350000001
    assert opened.read([], time="day").times[0] == nanoseconds(2024, 3, 13)
    assert len(opened.read([])) == 2


@pytest.mark.parametrize("name", ["data.parquet", "data.xlsx", "data.csv.gz"])
def test_files_of_another_format(table, name):
    with pytest.raises(UserError, match=name):
        table(CLEAN, name)


def test_missing_file(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        open_table(tmp_path / "absent.csv")
