"""A row is its series and its time: order, shared times, side files, and outcomes that were not yet known."""

import csv
import io
import math
from datetime import date, datetime, timedelta

import numpy as np
import pytest
from support import cli, write_csv

from regretlab.certificates import questions
from regretlab.tables import Selection, ordering, read, sheet

HEDGE = ("--algorithm", "hedge", "--eta", "0.1", "--no-gradient")
DAYS = [date(2024, 12, 28) + timedelta(t) for t in range(8)]
NUMBERS = (10 + np.random.default_rng(0).normal(size=(60, 3))).round(2).tolist()
GERMAN, RUSSIAN = {12: "Dezember", 1: "Januar"}, {12: "декабря", 1: "января"}


@pytest.fixture
def run(tmp_path):
    def run(header, rows, *options, command="run"):
        return cli(
            command, write_csv(tmp_path / "in.csv", header.split(","), rows), "--outcome", "y", *options
        )

    return run


def labelled(labels):
    return [
        [*(each if isinstance(each, tuple) else [each]), *row]
        for each, row in zip(labels, NUMBERS, strict=False)
    ]


def predictions(result):
    assert result.status == 0, result.err
    return [float(row["prediction"]) for row in csv.DictReader(io.StringIO(result.out))]


def by_hand(rows, delay=1):
    """Hedge at the rate 0.1 on squared errors."""
    y, x = np.array(rows)[:, 0], np.array(rows)[:, 1:]
    weights = [
        np.exp(-0.1 * ((x - y[:, None]) ** 2)[: max(t + 1 - delay, 0)].sum(axis=0)) for t in range(len(y))
    ]
    return pytest.approx([w @ row / w.sum() for w, row in zip(weights, x, strict=True)], rel=1e-12)


SPELLINGS = [
    *(
        [day.strftime(form) for day in DAYS]
        for form in (
            *(
                "%Y-%m-%d",
                "%d.%m.%Y",
                "%d/%m/%Y",
                "%m/%d/%Y",
                "%m/%d/%y",
                "%Y%m%d",
                "%d-%b-%y",
                '"%B %d, %Y"',
            ),
            *("%Y年%m月%d日", "%a %d %b %Y", "%Y-%m-%dT%H:%M:%SZ"),
        )
    ),
    [f"{day.day}. {GERMAN[day.month]} {day.year}" for day in DAYS],
    [f"{day.day} {RUSSIAN[day.month]} {day.year}" for day in DAYS],
    [f"1/31/2025 {hour}" for hour in ("12:00 AM", "1:00 AM", "11:00 AM", "12:00 PM", "1:00 PM")],
    ["2024-10-27 02:30:00+02:00", "2024-10-27 02:00:00+01:00", "2024-10-27 02:30:00+01:00"],
    ["2024-11", "2024-12", "2025-01"],
    ["11/2024", "12/2024", "1/2025"],
    [f"31/01/2025 {hour}" for hour in ("1:00 a. m.", "11:00\u202fa. m.", "12:00 p. m.", "1:00 p. m.")],
    [f"2025. 1. 31. {hour}" for hour in ("오전 1:00", "오전 11:00", "오후 1:00")],
    ["2024-11-03T01:15-04:00", "2024-11-03T01:00-05:00", "2024-11-03T01:15-05:00"],
    [f"{day:%d.%m.%Y}\u202f\u0433." for day in DAYS],
    ["2024Q3", "2024Q4", "2025Q1"],
    ["2024-W51", "2024-W52", "2025-W01"],
    list(range(2011, 2021)),
    [45658 + t / 4 for t in range(9)],
    list(range(1735689600, 1735689600 + 9 * 3600, 3600)),
]


@pytest.mark.parametrize("labels", SPELLINGS, ids=lambda labels: str(labels[0]))
def test_the_newest_row_may_come_first(run, labels):
    assert predictions(run("wann,y,a,b", labelled(labels)[::-1], *HEDGE)) == by_hand(NUMBERS[: len(labels)])


@pytest.mark.parametrize("header", ["year,month,day", "day,month,year", "month,day,year"])
def test_a_date_may_stand_in_three_columns(run, header):
    rows = labelled([tuple(getattr(day, part) for part in header.split(",")) for day in DAYS])
    assert predictions(run(f"{header},y,a,b", rows[::-1], *HEDGE)) == by_hand(NUMBERS[:8])


@pytest.mark.parametrize("command", ["audit", "tune"])
def test_every_command_takes_each_series_in_time_order(run, command):
    rows = labelled([(day, site) for site in "ns" for day in DAYS])
    shuffled = [rows[place] for place in (3, 15, 0, 9, 7, 1, 8, 12, 2, 14, 5, 10, 4, 13, 6, 11)]
    clean, mixed = (
        run("date,site,y,a,b", each, "--by", "site", command=command) for each in (rows, shuffled)
    )
    assert (mixed.status, mixed.out) == (0, clean.out)


def test_dates_with_two_readings_need_an_order_that_shows_one(run):
    rows = labelled(["01/02/2025", "02/01/2025", "01/03/2025"])
    assert predictions(run("date,y,a,b", rows[::2], *HEDGE)) == by_hand(NUMBERS[:3:2])
    assert "--dates" in run("date,y,a,b", rows).err
    assert predictions(run("date,y,a,b", rows, *HEDGE, "--dates", "mdy")) == by_hand(
        [NUMBERS[t] for t in (0, 2, 1)]
    )


@pytest.mark.parametrize(
    ("header", "labels", "cause"),
    [
        ("date,region", [(day, site) for day in DAYS for site in "ns"], "--by region"),
        ("t,region", [(t, site) for site in "ns" for t in range(1, 9)], "--by region"),
        ("date", [*DAYS, DAYS[3]], "rows 5 and 10 both have date '2024-12-31'"),
        ("date", ["2024-10-20 01:00", "2024-10-20 12:00", "2024-10-20 12:00"], "rows 3 and 4"),
        ("date", [*DAYS, "2025-01-32"], "row 10: date '2025-01-32' is no date"),
        ("t", range(9, 0, -1), "counts down"),
        ("season", [f"{year}-{year % 100 + 1}" for year in range(2021, 2011, -1)], "counts down"),
        ("date", [f"{day:%b-%d}" for day in DAYS[::-1]], "counts down"),
        (
            "date,time",
            [(day, f"{hour % 24}:00") for day in DAYS for hour in range(4, 25, 4)],
            "past midnight",
        ),
        ("changed,date", list(zip(DAYS[::-1], DAYS, strict=True)), "both hold dates"),
        ("date", ["2024-10-27 01:00:00+00:00"] * 2, "rows 2 and 3"),
        ("date", ["2024-10-20 01:00", "2024-10-20 03:00:00+01:00"], "write them all alike"),
    ],
)
@pytest.mark.parametrize("command", ["run", "audit", "tune"])
def test_rows_that_cannot_be_placed_are_refused(run, command, header, labels, cause):
    result = run(f"{header},y,a,b", labelled(labels), command=command)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert run(f"{header},y,a,b", labelled(labels), "--label", "none", command=command).status == 0


@pytest.mark.parametrize("labels", [DAYS, None])
def test_a_long_table_is_not_one_expert(run, labels):
    rows = [[*([DAYS[t // 2]] if labels else []), f"m{t % 2}", *NUMBERS[t][:2]] for t in range(8)]
    assert "pivot" in run("date," * bool(labels) + "model,y,value", rows).err


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("header", ["date", "date,time", "date,hour,minute"])
def test_the_hour_that_happens_twice_keeps_its_order(run, header, step):
    times = [(1, 0), (1, 30), (2, 0), (2, 30), (2, 0), (2, 30), (3, 0), (3, 30)]
    spelled = {"date": "2024-10-27 {:02}:{:02}", "date,time": "2024-10-27,{:02}:{:02}"}.get(
        header, "2024-10-27,{},{}"
    )
    rows = labelled([spelled.format(*time) for time in times])
    assert predictions(run(f"{header},y,a,b", rows[::step], *HEDGE)) == by_hand(NUMBERS[:8])


@pytest.mark.parametrize(("place", "label"), [(8, ""), (8, "Итого"), (4, "Zwischensumme")])
def test_a_row_with_no_time_is_no_round(run, place, label):
    rows = labelled(DAYS)
    rows.insert(place, [label, 80.5, 81.5, 79.5])
    assert predictions(run("date,y,a,b", rows, *HEDGE)) == by_hand(NUMBERS[:8])


def test_without_times_a_row_of_sums_is_refused(run):
    rows = [*labelled("pqrs"), ["合計", *np.sum(NUMBERS[:4], axis=0).round(2)]]
    assert "row 6 holds the sums" in run("名前,y,a,b", rows).err


def test_a_series_may_be_named_by_several_columns(run):
    rows = labelled([(site, day, horizon) for day in DAYS[:4] for site in "ns" for horizon in (1, 2)])
    for by in (("--by", "store", "--by", "horizon"), ("--by", "store,horizon")):
        assert predictions(run("store,origin,horizon,y,a,b", rows, *by, *HEDGE))[1::4] == by_hand(
            NUMBERS[1:16:4]
        )
    rows[5][0] = None
    assert "must name its series" in run("store,origin,horizon,y,a,b", rows, *by).err


@pytest.mark.parametrize(
    "twice", [("--outcome", "a"), ("--eta", 1, "--eta", 2), ("--eta", 1, "--param", "eta=2")]
)
def test_no_repeated_option_is_dropped(run, twice):
    assert "is given twice" in run("y,a,b", NUMBERS, *twice).err


@pytest.mark.parametrize("delay", [1, 2, 5, 100])
def test_a_delay_holds_outcomes_back(run, tmp_path, delay):
    options = (*HEDGE, "--delay", delay)
    result = run("y,a,b", NUMBERS[:9], *options)
    assert predictions(result) == by_hand(NUMBERS[:9], delay)
    loss = sum((p - row[0]) ** 2 for p, row in zip(predictions(result), NUMBERS, strict=False))
    (tmp_path / "log.csv").write_text(result.out)
    more = ("--json", "--certificate", tmp_path / "c.json")
    audit = run("y,a,b", NUMBERS[:9], *options, *more, command="audit")
    assert float(audit.json["learner_loss"]["lo"]) == pytest.approx(loss, rel=1e-12)
    assert (audit.status, cli("recheck", tmp_path / "c.json").status) == (3 * (delay > 1), 0)
    logged = run("y,a,b", NUMBERS[:9], *options, "--json", "--weights", tmp_path / "log.csv", command="audit")
    assert logged.json["conformance"]["conforms"]
    tuned = run("y,a,b", NUMBERS[:9], *HEDGE[:2], *options[4:], "--json", command="tune").json
    assert tuned["mean_loss"][tuned["grid"]["eta"].index(0.1)] == pytest.approx(loss / 9, rel=1e-12)


@pytest.mark.parametrize("command", ["run", "audit", "tune"])
def test_no_prediction_uses_an_outcome_from_after_its_cutoff(run, command):
    rows = labelled([(DAYS[made + ahead], DAYS[made]) for made in range(5) for ahead in (1, 2, 3)])
    assert "--block cutoff" in run("ds,cutoff,y,a,b", rows, command=command).err
    assert "--delay 3" in run("ds,cutoff,y,a,b", rows, "--block", "cutoff", command=command).err
    assert run("ds,cutoff,y,a,b", rows, "--block", "cutoff", "--delay", 3, command=command).status != 2
    assert run("ds,cutoff,y,a,b", rows[::3], command=command).status == 0
    folds = [[ds, f"fold {cutoff.day}", *row] for ds, cutoff, *row in rows]
    assert "overlap in time" in run("ds,fold,y,a,b", folds, "--block", "fold", command=command).err


@pytest.mark.parametrize("command", ["run", "audit", "tune"])
def test_hourly_rows_with_no_timing_name_the_option(run, command):
    rows = labelled([datetime(2025, 1, 1) + timedelta(hours=t) for t in range(30)])
    told, untold = (run("time,y,a,b", rows, *more, command=command) for more in (("--block", "day"), ()))
    assert "--block day" in untold.out + untold.err
    assert "--block day" not in told.out + told.err


def test_a_stream_too_long_to_sort_must_be_in_order(run, monkeypatch):
    monkeypatch.setattr(sheet, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(ordering, "SORTED_ROWS", 10)
    rows = labelled([DAYS[0] + timedelta(t) for t in range(60)])
    assert predictions(run("date,y,a,b", rows, *HEDGE)) == by_hand(NUMBERS)
    for wrong, cause in ((rows[::-1], "too long to sort"), ([*rows, rows[3]], "both have")):
        result = run("date,y,a,b", wrong)
        assert result.status == 2
        assert cause in result.err


@pytest.fixture
def beside(tmp_path):
    """An audit of three rounds in which the weights are 1/2, 3/4 and 9/10 on a."""

    def beside(option, header, rows, step=1):
        table = [[DAYS[0], 0, 1], [DAYS[1], 0, 1], [DAYS[2], 1, 0]][::step]
        files = (
            write_csv(tmp_path / "l.csv", ["date", "a", "b"], table),
            write_csv(tmp_path / "s.csv", header, rows),
        )
        return cli("audit", files[0], "--algorithm", "hedge", "--eta", "log(3)", option, files[1], "--json")

    return beside


@pytest.mark.parametrize("step", [1, -1])
def test_side_files_are_matched_by_label(beside, step):
    days = [day.strftime("%d.%m.%Y") for day in DAYS[2::-1]]
    discounted = beside("--discount", ["Tag", "beta"], list(zip(days, [1, 0, 0], strict=True)), step).json[
        "regret"
    ]["discounted"]
    assert (discounted["expert"], float(discounted["value"]["lo"])) == ("b", pytest.approx(0.9))
    own = beside("--comparator", ["date", "who"], list(zip(days, "baa", strict=True)), step).json["regret"][
        "generalized"
    ]
    assert float(own["value"]["lo"]) == pytest.approx(1 / 2 + 1 / 4 + 9 / 10)
    log = [[day, a, 1 - a] for day, a in zip(days, (0.9, 0.75, 0.5), strict=True)]
    assert beside("--weights", ["date", "a", "b"], log, step).json["conformance"]["conforms"]
    log[1][0] = "01.05.2031"
    assert "has no row for date '2024-12-29'" in beside("--weights", ["date", "a", "b"], log, step).err


def test_a_side_file_with_no_labels_needs_a_table_in_order(beside):
    assert beside("--discount", ["beta"], [[0], [0], [1]]).status == 0
    assert "could be in either order" in beside("--discount", ["beta"], [[0], [0], [1]], -1).err


def test_a_certificate_records_the_rows_of_a_large_table_in_their_order(run, tmp_path, monkeypatch):
    monkeypatch.setattr(questions, "MOST_EMBEDDED_CELLS", 0)
    rows = labelled([(day, site) for day in DAYS for site in "ns"])[::-1]
    rows[2], rows[9] = rows[9], rows[2]
    assert (
        run(
            "date,site,y,a,b", rows, "--by", "site", "--certificate", tmp_path / "c.json", command="audit"
        ).status
        == 0
    )
    assert cli("recheck", tmp_path / "c.json").status == 0


def test_read_gives_the_lines_of_the_rows(tmp_path):
    data = read(
        write_csv(tmp_path / "in.csv", ["date", "y", "a", "b"], labelled(DAYS[2::-1])), Selection("y")
    )
    assert data.lines.tolist() == [4, 3, 2]


@pytest.mark.parametrize("command", ["run", "audit"])
def test_an_asset_with_no_price_is_held(tmp_path, command):
    prices = [
        [day, *row]
        for day, row in zip(DAYS, [[10, 10], [10, 10], [None, 10], [2, 10], [2, 10]], strict=False)
    ]
    table = write_csv(tmp_path / "p.csv", ["date", "p", "q"], prices)
    output = ("--output", tmp_path / "out.csv") * (command == "run")
    mean = cli(
        command, table, "--input", "prices", "--algorithm", "hedge", "--eta", "0.05", "--json", *output
    ).json["mean_loss"]
    assert math.exp(-4 * float(mean if command == "run" else mean["lo"])) == pytest.approx(0.6)
