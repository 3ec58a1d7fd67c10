"""Spreadsheets, Parquet and .npy."""

import random
import re
import subprocess
import sys
import uuid
import zipfile
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction as F

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from regretlab.reference.errors import InputError
from regretlab.tables import Selection, ordering, read, read_chunks, sheet


def save_workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


def save_parquet(folder, **columns):
    pq.write_table(pa.table(columns), folder / "table.parquet")
    return folder / "table.parquet"


def save_npy(folder, array):
    np.save(folder / "table.npy", array)
    return folder / "table.npy"


def test_a_spreadsheet_cell_is_the_decimal_shown(tmp_path):
    rows = [
        [],
        ["Title"],
        ["when", "a", "b"],
        [datetime(2024, 1, 2, 3), 0.1, 1e-12],
        [datetime(2024, 1, 3), 1.234, "#N/A"],
    ]
    data = read(save_workbook(tmp_path, cover=[["About"]], data=rows))
    assert data.cells.fractions() == [[F(1, 10), F(1, 10**12)], [F(1234, 1000), 0]]
    assert data.cells.missing.tolist() == [[False, False], [False, True]]
    assert (list(data.lines), list(data.labels["when"])) == ([4, 5], ["2024-01-02 03:00:00", "2024-01-03"])


def test_spreadsheet_refusals(tmp_path):
    with pytest.raises(InputError, match="row 3, column 'b': '#DIV/0!'"):
        read(save_workbook(tmp_path, data=[["a", "b"], [1, 2], [1, "#DIV/0!"]]))
    with pytest.raises(InputError, match="sheets 'one', 'two'"):
        read(save_workbook(tmp_path, one=[[1]], two=[[1], [0]]))


def test_parquet_values_are_exact(tmp_path):
    path = save_parquet(
        tmp_path,
        when=pa.array([datetime(2024, 1, 1, 22), datetime(2024, 1, 1, 23)], pa.timestamp("s", "+01:00")),
        a=[0.1, None],
        b=pa.array([0.1, -999], pa.float32()),
        c=[2**60 + 1, None],
        d=[Decimal("1.234"), Decimal("2.000")],
        y=[True, False],
    )
    data = read(path, Selection("y", na=("-999",)))
    assert data.cells.fractions() == [
        [F(0.1), F(float(np.float32(0.1))), 2**60 + 1, F(617, 500)],
        [0, 0, 0, 2],
    ]
    assert data.cells.present[1].tolist() == [False, False, False, True]
    assert data.outcome.fractions() == [[1], [0]]
    assert data.timeline.days.astype(int).astype("datetime64[D]").astype(str).tolist() == [
        "2024-01-01",
        "2024-01-02",
    ]


def test_parquet_streams_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(ordering, "SORTED_ROWS", 1)
    values = np.random.default_rng(0).random(175)
    values[::3] = np.nan
    path = save_parquet(tmp_path, t=np.arange(175), a=pa.array(values, mask=np.isnan(values)))
    chunks = list(read_chunks(path))
    assert len(chunks) > 1
    np.testing.assert_array_equal(np.vstack([chunk.cells for chunk in chunks])[:, 0], values)
    np.testing.assert_array_equal(read(path).cells.floats()[:, 0], values)


def test_parquet_does_not_import_pandas(tmp_path):
    path = save_parquet(
        tmp_path, date=[datetime(2024, 1, 1), datetime(2024, 1, 2)], a=[0.5, None], b=[1, None]
    )
    script = "import sys, regretlab.tables as t; t.read(sys.argv[1]); assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, path], check=True)


@pytest.mark.parametrize(
    ("array", "values"),
    [
        (np.array([[0.1, 1.0]], ">f8"), [[F(0.1), 1]]),
        (np.array([True, False]), [[1], [0]]),
        (np.array([(0.5, 2**63)], [("a", "f4"), ("b", "u8")]), [[F(1, 2), 2**63]]),
    ],
)
def test_npy(tmp_path, array, values):
    assert read(save_npy(tmp_path, array)).cells.fractions() == values


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[F(1, 2)]], object), "not a readable .npy"),
        (np.array([[0, 1], [0, np.inf]]), "row 2, column 'expert2'.*finite"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.zeros((0, 2)), "no rows"),
        (np.ones((1, 1), complex), "real number"),
    ],
)
def test_npy_refusals(tmp_path, array, message):
    with pytest.raises(InputError, match=message):
        read(save_npy(tmp_path, array))


def test_damaged_files_raise_nothing_but_input_errors(tmp_path):
    chance = random.Random(0)
    for path in (
        save_workbook(tmp_path, data=[["a", "b"], [0.5, 1]]),
        save_parquet(tmp_path, a=[0.5, 1.0], b=["x", "y"]),
        save_npy(tmp_path, np.eye(2)),
    ):
        whole = path.read_bytes()
        for _ in range(100):
            at = chance.randrange(len(whole))
            path.write_bytes(whole[:at] + chance.choice([b"", chance.randbytes(1) + whole[at + 1 :]]))
            with suppress(InputError):
                read(path)


def test_a_sheet_may_be_named(tmp_path):
    path = save_workbook(tmp_path, one=[[1]], two=[[1], [0]])
    assert read(path, Selection(sheet="Two")).cells.fractions() == [[1], [0]]
    with pytest.raises(InputError, match="no sheet is named 'three'"):
        read(path, Selection(sheet="three"))


def test_a_merged_cell_stands_for_all_its_rows(tmp_path):
    path = save_workbook(
        tmp_path, data=[["site", "a"], ["north", 0.5], [None, 0.25], ["south", 1], [None, 0]]
    )
    book = openpyxl.load_workbook(path)
    for cells in ("A2:A3", "A4:A5"):
        book["data"].merge_cells(cells)
    book.save(path)
    assert read(path).labels["site"].tolist() == ["north", "north", "south", "south"]


@pytest.mark.parametrize(("stored", "value"), [("", None), ("0", None), ("0.25", F(1, 4))])
def test_a_formula_counts_only_if_it_was_calculated(tmp_path, stored, value):
    with zipfile.ZipFile(save_workbook(tmp_path, data=[["a", "b"], [0.5, "=A2/2"]])) as package:
        parts = {name: package.read(name) for name in package.namelist()}
    with zipfile.ZipFile(path := tmp_path / "edited.xlsx", "w") as package:
        for name, content in parts.items():
            package.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", f"</f><v>{stored}</v>".encode(), content))
    if value is None:
        with pytest.raises(InputError, match="cell B2 holds a formula that was never calculated"):
            read(path)
    else:
        assert read(path).cells.fractions() == [[F(1, 2), value]]


@pytest.mark.parametrize(
    "column",
    [
        [timedelta(0), timedelta(seconds=1)],
        pa.array([uuid.UUID(int=n).bytes for n in (1, 2**127)], pa.uuid()),
    ],
)
def test_durations_and_identifiers_are_labels(tmp_path, column):
    data = read(save_parquet(tmp_path, k=column, a=[0.5, 0.25]))
    assert (data.cells.names, list(data.labels)) == (("a",), ["k"])
