"""The outside data, and what R opera computed on it."""

import csv
from functools import cache

import numpy as np
from support import SHARED

from regretlab import FixedShare, Hedge
from regretlab.reference.algorithms import built_in

FILES = {"load": ("opera_load.csv", "x"), "trump": ("trump_approval.csv", "five_thirty_eight")}


def rows(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def runs(name="manifest.csv"):
    manifest = SHARED / "golden" / name
    return {run["file"]: run for run in rows(manifest)} if manifest.exists() else {}


def adaptive_runs():
    return runs("manifest_adaptive.csv")


@cache
def data(name, sleep=False):
    """Forecasts and outcomes, as text."""
    file, outcome = FILES[name]
    table = rows(SHARED / "data" / file)
    experts = [column for column in table[0] if column not in (outcome, "ordinal_date")]
    forecasts = np.array([[row[expert] for expert in experts] for row in table], object)
    if sleep:
        t, j = np.indices(forecasts.shape) + 1
        forecasts[(t + j) % 7 == 0] = None
    return forecasts, [row[outcome] for row in table]


def loss_name(name):
    return "pinball:0.9" if name == "pinball" else name


def arguments(file):
    run = (runs() | adaptive_runs())[file]
    if file in adaptive_runs():
        algorithm = built_in(f"opera-{run['model'].lower()}")()
    else:
        algorithm = Hedge(run["eta"]) if run["model"] == "EWA" else FixedShare(run["eta"], run["alpha"])
    forecasts, outcomes = data(run["data"], run["sleep"] == "1")
    return (
        algorithm,
        forecasts,
        {"outcomes": outcomes, "loss": loss_name(run["loss"]), "gradient": run["gradient"] == "1"},
    )


def logged(file):
    """Predictions as floats, and weights as text."""
    table = rows(SHARED / "golden" / file)
    return np.array([row["prediction"] for row in table[:-1]], float), np.array(
        [list(row.values())[2:] for row in table], object
    )
