"""Everything that an audit was asked, exactly: enough to repeat it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from regretlab.certificates.notation import (
    Json,
    expect,
    rational,
    read_table,
    spell,
    texts,
    with_gaps,
    write_table,
)
from regretlab.certificates.sources import DataFile, Origin, Supplied, read_as_format_1
from regretlab.certificates.statements import FIRST_CLAIMS, read_claim, write_claim
from regretlab.reference import algorithms, formula, limits, theorems
from regretlab.reference.algorithms.base import Algorithm, Target
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.budget import Budget
from regretlab.reference.claims import Claim
from regretlab.reference.comparator import Comparator
from regretlab.reference.discount import Discount
from regretlab.reference.errors import InputError
from regretlab.reference.losses import LINEAR, loss_function
from regretlab.reference.precision import bits_for
from regretlab.reference.problem import Problem
from regretlab.reference.tune import Recipe
from regretlab.verify import plugins
from regretlab.verify.logs import WeightLog
from regretlab.verify.results import Audit

MOST_EMBEDDED_CELLS = 100_000


@dataclass(frozen=True)
class _Recorded(Recipe):
    """Takes the tuned parameters as recorded, since a later release may tune better."""

    tuned: tuple[str, ...] = ()

    @property
    def left_out(self) -> tuple[str, ...]:
        return self.tuned

    def build(self, target: Target, rounds: int | None) -> Algorithm:
        return _built(self.kind, self.given)


@dataclass(frozen=True)
class Question:
    recipe: Recipe
    problem: Problem
    claims: list[Claim]
    digits: int
    # The other arguments of `verify.audit`.
    options: dict[str, Any]
    # The format that it was read from.
    version: int


def write_question(
    audit: Audit, problem: Problem, arguments: Mapping[str, Any], origin: Origin, searched: bool
) -> Json:
    asked = arguments.get("claims")
    asked = [asked] if isinstance(asked, str | Claim) else asked
    claims = [each.claim for each in audit.claims] if asked is None else list(map(theorems.claim, asked))
    codes = dict(zip(claims, origin.claims or [None] * len(claims), strict=True))
    return {
        "title": origin.title,
        "problem": _write_problem(problem, origin.data),
        "algorithm": _write_algorithm(audit, origin),
        "digits": audit.digits,
        "switches": audit.regret["shifting"].switches,
        "window": audit.regret["adaptive"].window,
        "tune_for": arguments.get("tune_for", "switches"),
        "dtype": arguments.get("dtype", "float64"),
        "seed": audit.draws and audit.draws.seed,
        **{
            name: None if arguments.get(name) is None else write(arguments[name], problem)
            for name, (write, _) in _OPTIONAL.items()
        },
        "whole_catalogue": asked is None,
        "claims": [write_claim(claim, code, searched) for claim, code in codes.items()],
    }


def read_question(record: Json, supplied: Supplied, version: int, findings: Json) -> Question:
    digits = expect(int, record["digits"])
    problem = _read_problem(
        record["problem"], digits, supplied, findings["experts"] if version == 1 else None
    )
    claims = [read_claim(each, supplied, version) for each in expect(list, record["claims"])]
    catalogued = {claim.id for claim in claims if claim is theorems.catalogue().get(claim.id)}
    if expect(bool, record["whole_catalogue"]) and (dropped := FIRST_CLAIMS - catalogued):
        raise InputError(f"it is an audit of every claim, but lacks {min(dropped)}")
    options = {name: record[name] for name in ("switches", "window", "tune_for", "dtype", "seed")}
    for name, (_, read) in _OPTIONAL.items():
        options[name] = None if record[name] is None else read(record[name], problem)
    return Question(_read_algorithm(record["algorithm"], supplied), problem, claims, digits, options, version)


def _write_problem(problem: Problem, data: DataFile | None) -> Json:
    if problem.loss != LINEAR and loss_function(problem.loss.name).formula != problem.loss.formula:
        raise InputError(f"the loss {problem.loss.name} cannot be written as a formula")
    if data and problem.cells.numerators.size > MOST_EMBEDDED_CELLS:
        table: Json = {"data": asdict(data)}
    else:
        table = {
            "cells": write_table(problem.cells),
            "outcomes": problem.outcomes and write_table(problem.outcomes),
        }
    return {
        **table,
        "loss": None if problem.loss == LINEAR else problem.loss.name,
        "gradient": problem.gradient,
        "block_lengths": np.bincount(problem.blocks).tolist() if problem.has_blocks else None,
        "rounding_bits": problem.bits,
        **({"delay": problem.delay} if problem.delay > 1 else {}),
    }


def _read_problem(record: Json, digits: int, supplied: Supplied, experts_of_format_1: Any) -> Problem:
    if "data" in record and experts_of_format_1 is not None:
        cells, outcomes = read_as_format_1(record["data"], experts_of_format_1, supplied)
    elif "data" in record:
        source = DataFile(**record["data"])
        cells, outcomes = source.read(supplied.table(source))
    else:
        cells = read_table(record["cells"])
        outcomes = None if record["outcomes"] is None else read_table(record["outcomes"])
    blocks = None
    if record["block_lengths"] is not None:
        lengths = [expect(int, length) for length in record["block_lengths"]]
        if sum(lengths) != cells.rounds or min(lengths) < 0:
            raise InputError("its blocks do not add up to its rows")
        blocks = np.repeat(np.arange(len(lengths)), lengths)
    bits, gradient = expect(int, record["rounding_bits"]), expect(bool, record["gradient"])
    limits.require_within(bits, limits.PRECISION_BITS, "rounding_bits")
    if bits < bits_for(digits):
        raise InputError(f"{bits} rounding bits are too few for {digits} digits")
    return replace(
        Problem.of(
            cells,
            outcomes,
            loss=record["loss"],
            gradient=gradient,
            blocks=blocks,
            delay=record.get("delay", 1),
        ),
        bits=bits,
    )


def _write_algorithm(audit: Audit, origin: Origin) -> Json:
    algorithm, settings = audit.algorithm, audit.algorithm.settings()
    if algorithm.runs_users_code and origin.rule is None:
        raise InputError(f"a certificate needs the file that defines {algorithm.label}")
    if isinstance(algorithm, GeneralizedShare):
        del settings["rule"]
    for name, value in algorithm.parameters().items():
        try:
            formula.parse(str(value))
        except InputError:
            raise InputError(
                f"written out, {name} is past the limits on a formula, so it has no certificate"
            ) from None
    return {
        "name": algorithm.name,
        "code": origin.rule and asdict(origin.rule),
        "parameters": settings,
        "tuned": list(audit.tuned),
    }


def _read_algorithm(record: Json, supplied: Supplied) -> Recipe:
    if record["code"] is None:
        kind: Any = algorithms.family(expect(str, record["name"]))
    else:
        kind = plugins.family(supplied.reference(record["code"]))
    given, tuned = expect(dict, record["parameters"]), texts(record["tuned"])
    if record["name"] != kind.name or not set(tuned) <= set(kind.parameter_names()):
        raise InputError(f"the algorithm's name or its tuned parameters are not those of {kind.name}")
    if unknown := given.keys() - set(kind.argument_names()):
        raise InputError(f"{kind.name} has no parameter {min(unknown)}")
    return _Recorded(kind, given, tuned)


def _built(kind: Any, given: Mapping[str, Any]) -> Algorithm:
    algorithm: Algorithm = kind.given(**given) if isinstance(kind, GeneralizedShare) else kind(**given)
    return algorithm


def _write_budget(budget: Budget, _: Problem) -> Json:
    return {name: spell(value) for name, value in budget.values().items()}


def _read_budget(record: Json, _: Problem) -> Budget:
    return Budget(**{name: rational(value) for name, value in record.items()})


def _write_discount(given: Any, problem: Problem) -> str | list[str]:
    discount = Discount.of(given, problem.scored.rounds)
    return list(map(spell, discount.listed)) if discount.rate is None else spell(discount.rate)


def _read_discount(record: Any, _: Problem) -> Any:
    return list(map(rational, record)) if isinstance(record, list) else rational(record)


def _write_comparator(given: Any, problem: Problem) -> Json | list[str]:
    """A path as its experts' names, and anything else as a table with a column for every expert."""
    losses = problem.scored.by_round(problem.scored.cells)
    comparator = Comparator.of(given, losses)
    cells = np.zeros(losses.numerators.shape, comparator.mass.numerators.dtype)
    cells[:, comparator.experts] = comparator.mass.numerators
    if comparator.belongs_to("paths"):
        return [losses.names[column] for column in cells.argmax(axis=1)]
    return write_table(replace(comparator.mass, numerators=cells, names=losses.names))


def _read_comparator(record: Any, problem: Problem) -> Comparator:
    given = list(texts(record)) if isinstance(record, list) else read_table(record)
    return Comparator.of(given, problem.scored.by_round(problem.scored.cells))


def _write_log(given: Any, problem: Problem) -> Json:
    log = given if isinstance(given, WeightLog) else WeightLog.of(given, problem)
    return {"table": write_table(log.weights), "printing": log.printing.astype(str).tolist()}


def _read_log(record: Json, problem: Problem) -> WeightLog:
    table = read_table(record["table"])
    printing = np.array([[float(rational(cell)) for cell in row] for row in record["printing"]])
    if table.names != problem.cells.names or printing.shape != table.numerators.shape or (printing < 0).any():
        raise InputError("the logged weights do not fit the table")
    cells = with_gaps(table.numerators, table)
    return replace(WeightLog.of(cells, problem.scored, table.names), weights=table, printing=printing)


_OPTIONAL: dict[str, tuple[Any, Any]] = {
    "budget": (_write_budget, _read_budget),
    "discount": (_write_discount, _read_discount),
    "comparator": (_write_comparator, _read_comparator),
    "weights": (_write_log, _read_log),
}
