"""Text files: every form gives the clean file's result, or an error that names the cause."""

import io
import re
import subprocess
import sys
from contextlib import suppress
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SHARED

from regretlab.reference import limits
from regretlab.reference.errors import InputError
from regretlab.reference.tabular.labels import Timing
from regretlab.tables import Selection, delimited, match_name, read, read_chunks, read_text, sheet

CLEAN = "a,b\n0.1,0.25\n1,0\n0.5,0.125\n"
VALUES = [[F(1, 10), F(1, 4)], [1, 0], [F(1, 2), F(1, 8)]]


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(sheet, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(delimited, "_STRETCH_CHARACTERS", 100)


def labels_of(data):
    return {name: cells.tolist() for name, cells in data.labels.items()}


def read_both(path, **options):
    """The exact dataset, once the stream is seen to agree with it, or the error that both give."""
    selection = Selection(**options)
    try:
        data = read(path, selection)
    except InputError as error:
        with pytest.raises(InputError, match=re.escape(str(error))):
            list(read_chunks(path, selection))
        raise
    chunks = list(read_chunks(path, selection))
    np.testing.assert_array_equal(np.vstack([chunk.cells for chunk in chunks]), data.cells.floats())
    if data.outcome:
        np.testing.assert_array_equal(np.hstack([c.outcome for c in chunks]), data.outcome.floats()[:, 0])
    assert [line for chunk in chunks for line in chunk.lines] == list(data.lines)
    assert {name: [x for c in chunks for x in c.labels[name]] for name in chunks[0].labels} == labels_of(data)
    assert (chunks[0].names, chunks[0].notes) == (data.cells.names, data.notes)
    return data


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.replace(",", separator) for separator in (",", ";", "\t", "|", " ", ", ", "   ")),
        *(CLEAN.replace(",", separator).replace(".", ",") for separator in ";\t"),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", "\n,\n")),
        *(title + CLEAN for title in ("My losses\n\n", "Losses,\n,\n", "# by me, today\n", "sep=,\n")),
        CLEAN.removeprefix("a,b\n"),
        'a,b\n"0,1","0,25"\n1,0\n"0,5","0,125"',
        "a,b\n1e-1,1/4\n+1.,0.000\n.5,125E-3\n",
        ",a,b\n0,0.1,0.25\n1,1,0\n2,0.5,0.125\n",
        ",0,1\n0,0.1,0.25\n1,1,0\n2,0.5,0.125\n",
        '"a" "b"\n"1" 0.1 0.25\n"2" 1 0\n"3" 0.5 0.125\n',
        "1,0.1,0.25\n2,1,0\n3,0.5,0.125\n",
        "mon,0.1,0.25\ntue,1,0\nwed,0.5,0.125\n",
        "name,0.05,0.95\nmon,0.1,0.25\ntue,1,0\nwed,0.5,0.125\n",
        "a,b,k\n0.1,0.25,20240105\n1,0,20240108\n0.5,0.125,20240109\n",
        "t,a,Year,b\n7,0.1,2020,0.25\n8,1,2020,0\n11,0.5,2021,0.125\n",
    ],
)
def test_each_form_gives_the_clean_result(save, content):
    cells = read_both(save(content)).cells
    assert (cells.fractions(), cells.denominator) == (VALUES, 40)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("0,1", [[0, 1]]),
        ("0.5\n", [[F(1, 2)]]),
        ("a,b\n17/2000,1/2\n3/2000,1/4\n", [[F(17, 2000), F(1, 2)], [F(3, 2000), F(1, 4)]]),
        ("a\n0.5\n1\n", [[F(1, 2)], [1]]),
        ("0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("a,b\n0,1\n1,1\n", [[0, 1], [1, 1]]),
        ("t,u\n0,1\n1,0\n0,0\n", [[0, 1], [1, 0], [0, 0]]),
        ("s,t\n0,1\n", [[0, 1]]),
        ("t,u\n0.5,1\n", [[F(1, 2), 1]]),
        ("a,b\n1.234,2.345\n", [[F(1234, 1000), F(2345, 1000)]]),
        ("a;b\n1,234;0,5\n", [[F(1234, 1000), F(1, 2)]]),
        ("a;b\n1.234;1.234,5\n", [[1234, F(2469, 2)]]),
        ('a,b\n"1,234","1,234.5"\n', [[1234, F(2469, 2)]]),
        ("a;b\n1 234,5;\u22122\n", [[F(2469, 2), -2]]),
        ("a,b\n-0.5,0.1000000000000000000000001\n", [[F(-1, 2), F(10**24 + 1, 10**25)]]),
    ],
)
def test_tiny_tables(save, content, values):
    assert read_both(save(content)).cells.fractions() == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("a,b\n\n", "no rows"),
        ("Title\n\na,b\n1,2\n3,x\n", "row 5, column 'b': 'x' is not a number.*--na"),
        ("a,b\n0.5,oops\n", "row 2, column 'b'"),
        ("a,b\n0.5,x\n0.5,y\n0.5,0.5\n", "row 2, column 'b'"),
        ("a,b\n0.5,5%\n0.5,6%\n", "row 2, column 'b'"),
        ("a,b\n0.5,-\n0.5,1\n", "row 2, column 'b'"),
        ("0.1,oops,0.3\n0.1,0.2,0.3\n", "row 1, column 2.*header or a round"),
        ("0,1,2\n0.5,0.5,0.5\n", "column names or the first round"),
        ("a,b\n1,2\n3\n", "row 3 has 1 cell, but row 1 has 2"),
        ("a,b\n1,2,3\n", "row 2 has 3 cells"),
        ("a,b\n0,5,0,25\n0,5,0,75\n", "row 2 has 4 cells"),
        ("a\n0,5\n0,25\n", "row 2 has 2 cells"),
        ("0,5\n0,05\n", "row 2.*decimal comma"),
        ("a, b;c, d\n0,5;0,25\n0,1;0,3\n", "row 2.*separators or decimal marks"),
        ("a,b\n100,50.5\n101,51\n102,49\n", "label or an expert"),
        ("a,b\n1,-inf\n", "row 2, column 'b'.*finite"),
        ("a,b\n1,1e999999999\n", "row 2, column 'b'.*limit"),
        pytest.param("a,b\n1," + "9" * 5000, "row 2, column 'b'.*limit", id="digits"),
        pytest.param("1," * 100_001, "columns.*limit", id="columns"),
        ("a,b\n1,1_0\n1,2\n", "row 2, column 'b'"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        ("a,,b\n1,2,3\n", "no name"),
        ('a,b\n1,2\n3,"4\n', "row 3.*quotes"),
        ("a;b\n1.234;987\n", "row 2, column 'a'.*1234 or 1.234"),
        ("a\tb\n1.234\t1\n987\t1\n", "1234 or 1.234"),
        ("a;b\n1,234;987\n", "1234 or 1.234"),
        ("a;b\n0,5;1.234\n", "row 2, column 'b'.*1234 or 1.234"),
        ("a;b\n0,5;0,25\n0.5;0,75\n", "row 3, column 'a'.*one notation"),
        ("a,b\n1,7\n2,4\n3,9\n", "label or an expert.*--experts"),
        ("when,a\n45000,0.5\n45003,0.25\n", "label or an expert"),
        ("day,a\nmon,0.5\ntue,0.25\nTotal,0.75\n", "row 4.*summary"),
        ("who,where\nme,here\nyou,there\n", "none of the columns"),
    ],
)
def test_refusals_name_the_cause(save, content, message):
    with pytest.raises(InputError, match=message):
        read_both(save(content))


def test_unreadable_paths(tmp_path):
    for path, cause in ((tmp_path / "absent.csv", "absent.csv"), (tmp_path, "cannot read")):
        with pytest.raises(InputError, match=cause):
            read_both(path)


def test_too_many_cells(save, monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 6)
    assert read(save(CLEAN)).cells.rounds == 3
    with pytest.raises(InputError, match="past the limit of 6"):
        read(save(CLEAN + "0,0\n"))


def test_missing_cells(save):
    path = save("y,a,b,late\n1,NA,-999.0,\n,0.5,n/a,\n3,-,2,\n")
    data = read_both(path, outcome="y", na=("-999", "-"))
    assert data.cells.present.tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
    assert data.outcome.present.tolist() == [[1], [0], [1]]
    assert "'late' has no value" in data.notes[0]


def test_selection(save):
    path = save("Site,A,a,Load,t\n7,1,2,TRUE,1\n\n7,4,5,false,2\n")
    data = read_both(path, outcome="load", experts=("t", "a"), timing=Timing(by=("site",)))
    assert (data.cells.names, data.cells.fractions()) == (("t", "a"), [[1, 2], [2, 5]])
    assert (data.outcome.names, data.outcome.fractions()) == (("Load",), [[1], [0]])
    assert (labels_of(data), data.timeline.timing.by) == ({"Site": ["7", "7"], "A": ["1", "4"]}, ("Site",))
    assert list(data.lines) == [2, 4]
    with pytest.raises(InputError, match="no column is named 'y'; the columns are 'Site'"):
        read(path, Selection("y"))
    with pytest.raises(InputError, match="twice"):
        read(path, Selection("a", ("a",)))


def test_match_name():
    assert [match_name(name, ["Ab", "aB", "c"]) for name in ("aB", "ab", "C", "d")] == [1, None, 2, None]


def test_a_rising_forecast_stays_and_a_counter_goes(save):
    rows = "".join(f"{t},{100 + t}.5,{100 + t},{90 + 3 * t}\n" for t in range(1, 21))
    data = read_both(save("k,y,a,b\n" + rows), outcome="y")
    assert (data.cells.names, list(data.labels)) == (("a", "b"), ["k"])
    assert "'k' counts or dates" in data.notes[0]


@pytest.mark.parametrize(
    "rows", ["1,0,2\n2,1,3\n3,2,4\n", "1,1,2\n0,2,1\n2,3,2\n", ",65000,66000\n,67000,68000\n"]
)
def test_a_few_rising_forecasts_are_experts(save, rows):
    assert read_both(save("y,a,b\n" + rows), outcome="y").cells.names == ("a", "b")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert read("-").cells.fractions() == VALUES


LONG = "site;y;a\n" + "".join(f'"s{t}";{t % 7},5;0,{t % 10}\n' for t in range(80))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    "row", ["s;1;2", "", ";;", "s;NA;", "s;n/a;1", '"two\nlines";1;2', "s;1/4;1e-3", ' "s"; 1;2;', "s;+1;,5"]
)
def test_long_files_stream_as_they_read(save, row):
    data = read_both(save(LONG + (row + "\n") * 30 + "end;1;0,75"), outcome="y")
    assert data.cells.fractions()[-1] == [F(3, 4)]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    "row",
    ["s;1", "s;1;x", "s;1;inf", "s;1;nan(1)", "s;1;1e-99999", "s;1;1.234", 's;1;"1"2', "5;1;2", "s;1;0x1"],
)
def test_a_late_fault_is_named(save, row):
    with pytest.raises(InputError, match="row 82"):
        read_both(save(f"{LONG}{row}\ns;1;2\n".replace("site", "who")), outcome="y")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("my model\nb\nmy model\n", (None, [["my model"], ["b"], ["my model"]])),
        ("round,expert\n1,a\n2,b\n", (("round", "expert"), [["1", "a"], ["2", "b"]])),
        ("a;b\n0,500;5,0e-1\n", (("a", "b"), [["0.500", "5.0e-1"]])),
        ("0.250\n0.750\n", (None, [["0.250"], ["0.750"]])),
    ],
)
def test_read_text(save, content, expected):
    assert read_text(save(content)) == expected


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    data=st.data(),
    width=st.integers(2, 4),
    places=st.integers(0, 4),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]),
    header=st.booleans(),
    dated=st.booleans(),
    fault=st.sampled_from([None, None, None, "oops", "1..2", "inf", "3 kg", "1e999999999"]),
)
def test_a_right_result_or_a_refusal(save, data, width, places, style, header, dated, fault):
    separator, mark = style
    row = st.lists(st.integers(-20_000, 20_000), min_size=width, max_size=width)
    numerators = data.draw(st.lists(row, min_size=1, max_size=6))
    rows = [[f"{n / 10**places:.{places}f}".replace(".", mark) for n in row] for row in numerators]
    if fault:
        rows[-1][-1] = fault
    rows = [[f"2024-01-0{t}"] * dated + row for t, row in enumerate(rows, 1)]
    rows = [["date"] * dated + list("abcd"[:width])] * header + rows
    try:
        result = read_both(save("\n".join(map(separator.join, rows))))
    except InputError:
        return
    assert not fault
    assert result.cells.fractions() == [[F(n, 10**places) for n in row] for row in numerators]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.binary(max_size=40) | st.text('019.,;"\n\t -e/ax#\0', max_size=30))
def test_anything_is_read_or_refused(save, content):
    for reader in (read, read_text):
        with suppress(InputError):
            reader(save(content))


def test_a_csv_imports_no_heavy_library(save):
    script = (
        "import sys; from regretlab.tables import read_chunks; list(read_chunks(sys.argv[1]));"
        "assert not {'jax', 'sympy', 'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, save(CLEAN)], check=True)


@pytest.mark.skipif(not SHARED.is_dir(), reason="the real data in ../shared is absent")
@pytest.mark.parametrize(
    ("name", "outcome", "shape", "labels"),
    [
        ("opera_load", "x", (112, 3), []),
        ("opera_regional_load", "Load", (398, 65), ["Date"]),
        ("trump_approval", "five_thirty_eight", (1001, 5), ["ordinal_date"]),
    ],
)
def test_real_files(name, outcome, shape, labels):
    data = read_both(SHARED / "data" / f"{name}.csv", outcome=outcome)
    assert (data.cells.numerators.shape, list(data.labels)) == (shape, labels)
