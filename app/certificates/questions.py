"""Everything that an audit was asked, exactly: enough to repeat it."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from regretlab.certificates import format_2
from regretlab.certificates.findings import recorded_claims
from regretlab.certificates.notation import MALFORMED, rational, read_table, spell, with_gaps, write_table
from regretlab.certificates.schema import (
    AlgorithmRecord,
    EmbeddedProblem,
    LogRecord,
    ProblemInFile,
    ProblemRecord,
    QuestionRecord,
    TableRecord,
)
from regretlab.certificates.sources import DataFile, Origin, Supplied, read_as_format_1
from regretlab.certificates.statements import FIRST_CLAIMS, read_claim, write_claim
from regretlab.reference import limits, theorems
from regretlab.reference.arithmetic.precision import bits_for
from regretlab.reference.claims import Claim
from regretlab.reference.comparators.budget import Budget, Target
from regretlab.reference.comparators.comparator import Comparator
from regretlab.reference.comparators.discount import Discount
from regretlab.reference.errors import InputError
from regretlab.reference.formulas import parsing
from regretlab.reference.problems.loss_functions import LINEAR, loss_function
from regretlab.reference.problems.problem import Problem
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.family import Family
from regretlab.reference.protocol.parameters import Parameter
from regretlab.reference.support.stored_json import Json, plain_json, validated
from regretlab.verify import plugins
from regretlab.verify.audits.logs import WeightLog
from regretlab.verify.audits.question import AuditQuestion
from regretlab.verify.audits.results import Audit

MOST_EMBEDDED_CELLS = 100_000


@dataclass(frozen=True)
class _Recorded(Family):
    """Takes the tuned parameters as recorded, since a later release may tune better."""

    were_tuned: tuple[str, ...] = ()

    @property
    def left_out(self) -> dict[str, Parameter]:
        return {name: self.template.declarations[name] for name in self.were_tuned}

    def tuned(self, target: Target, rounds: int | None) -> Algorithm:
        return self.build()


def write_question(audit: Audit, origin: Origin, searched: bool) -> Json:
    asked = audit.question
    claims = [each.claim for each in recorded_claims(audit)] if asked.claims is None else asked.claims
    codes = dict(zip(claims, origin.claims or [None] * len(claims), strict=True))
    record = QuestionRecord(
        title=origin.title,
        problem=_write_problem(asked.problem, origin.data),
        algorithm=_write_algorithm(audit, origin),
        digits=asked.digits,
        switches=audit.regret["shifting"].switches or 0,
        window=asked.window,
        tune_for=asked.tune_for,
        dtype=asked.dtype,
        seed=asked.seed,
        budget=None
        if asked.budget is None
        else {name: spell(value) for name, value in asked.budget.values().items()},
        discount=None if asked.discount is None else _write_discount(asked.discount),
        comparator=None
        if asked.comparator is None
        else _write_comparator(asked.comparator, asked.problem.scored),
        weights=None
        if asked.log is None
        else LogRecord(write_table(asked.log.weights), asked.log.printing.astype(str).tolist()),
        whole_catalogue=asked.claims is None,
        claims=[write_claim(claim, code, searched) for claim, code in codes.items()],
    )
    question: Json = plain_json(record)
    return question


def read_question(
    saved: Any, supplied: Supplied, version: int, findings: Json
) -> tuple[Family, AuditQuestion]:
    record = validated(saved, QuestionRecord, MALFORMED)
    problem = _read_problem(
        record.problem, record.digits, supplied, findings["experts"] if version == 1 else None
    )
    scored, is_old = problem.scored, version <= format_2.LAST_FORMAT
    with format_2.former_names() if is_old else nullcontext():
        claims = tuple(read_claim(each, supplied, version) for each in record.claims)
        family = _read_algorithm(record.algorithm, supplied, is_old)
    if record.whole_catalogue:
        _require_first_claims(claims, None if is_old else family.build())
    discount, comparator = record.discount, record.comparator
    rates = list(map(rational, discount)) if isinstance(discount, list) else discount and rational(discount)
    masses = read_table(comparator) if isinstance(comparator, TableRecord) else comparator
    return family, AuditQuestion(
        problem,
        record.switches,
        record.window,
        None if rates is None else Discount.of(rates, scored.rounds),
        None if masses is None else Comparator.of(masses, scored.by_round(scored.cells)),
        None
        if record.budget is None
        else Budget(**{name: rational(each) for name, each in record.budget.items()}),
        record.tune_for,
        claims,
        None if record.weights is None else _read_log(record.weights, problem),
        record.dtype,
        record.seed,
        record.digits,
    )


def _require_first_claims(claims: tuple[Claim, ...], algorithm: Algorithm | None) -> None:
    """Those that speak of the algorithm, or all of them if none is given."""
    for first in map(theorems.claim, sorted(FIRST_CLAIMS)):
        if first not in claims and (algorithm is None or first.speaks_of(algorithm)):
            raise InputError(f"it is an audit of every claim, but lacks {first.id}")


def _write_problem(problem: Problem, data: DataFile | None) -> ProblemRecord:
    if problem.loss != LINEAR and loss_function(problem.loss.name).formula != problem.loss.formula:
        raise InputError(f"the loss {problem.loss.name} cannot be written as a formula")
    reading: Json = {
        "loss": None if problem.loss == LINEAR else problem.loss.name,
        "gradient": problem.gradient,
        "block_lengths": np.bincount(problem.blocks).tolist() if problem.has_blocks else None,
        "rounding_bits": problem.bits,
        "delay": problem.delay,
    }
    if data and problem.cells.numerators.size > MOST_EMBEDDED_CELLS:
        return ProblemInFile(asdict(data), **reading)
    return EmbeddedProblem(
        write_table(problem.cells), write_table(problem.outcomes) if problem.outcomes else None, **reading
    )


def _read_problem(saved: Any, digits: int, supplied: Supplied, experts_of_format_1: Any) -> Problem:
    schema: type[ProblemInFile | EmbeddedProblem] = ProblemInFile if "data" in saved else EmbeddedProblem
    record = validated(saved, schema, f"{MALFORMED} in the problem")
    if isinstance(record, EmbeddedProblem):
        cells, outcomes = read_table(record.cells), record.outcomes and read_table(record.outcomes)
    elif experts_of_format_1 is not None:
        cells, outcomes = read_as_format_1(record.data, experts_of_format_1, supplied)
    else:
        source = validated(record.data, DataFile, MALFORMED)
        cells, outcomes = source.read(supplied.table(source))
    blocks, lengths, bits = None, record.block_lengths, record.rounding_bits
    if lengths is not None:
        if sum(lengths) != cells.rounds or min(lengths) < 0:
            raise InputError("its blocks do not add up to its rows")
        blocks = np.repeat(np.arange(len(lengths)), lengths)
    limits.require_within(bits, limits.PRECISION_BITS, "rounding_bits")
    if bits < bits_for(digits):
        raise InputError(f"{bits} rounding bits are too few for {digits} digits")
    problem = Problem.of(
        cells, outcomes, loss=record.loss, gradient=record.gradient, blocks=blocks, delay=record.delay
    )
    return replace(problem, bits=bits)


def _write_algorithm(audit: Audit, origin: Origin) -> AlgorithmRecord:
    algorithm = audit.algorithm
    if algorithm.runs_users_code and origin.rule is None:
        raise InputError(f"a certificate needs the file that defines {algorithm.label}")
    for name, value in algorithm.parameters().items():
        try:
            parsing.parse(str(value))
        except InputError:
            raise InputError(
                f"written out, {name} is past the limits on a formula, so it has no certificate"
            ) from None
    return AlgorithmRecord(algorithm.name, origin.rule, algorithm.settings(), list(audit.tuned))


def _read_algorithm(record: AlgorithmRecord, supplied: Supplied, is_old: bool) -> Family:
    family = (
        Family.of(record.name) if record.code is None else plugins.family(supplied.reference(record.code))
    )
    template = family.template
    names = (record.name, format_2.renamed(record.name)) if is_old else (record.name,)
    if template.name not in names or not set(record.tuned) <= set(template.parameter_names()):
        raise InputError(f"the algorithm's name or its tuned parameters are not those of {template.name}")
    template.require_known(record.parameters, template.argument_names())
    return _Recorded(template, record.parameters, tuple(record.tuned))


def _write_discount(discount: Discount) -> str | list[str]:
    return list(map(spell, discount.listed)) if discount.rate is None else spell(discount.rate)


def _write_comparator(comparator: Comparator, problem: Problem) -> TableRecord | list[str]:
    """A path as its experts' names, and anything else as a table with a column for every expert."""
    names = problem.cells.names
    cells = np.zeros((problem.rounds, len(names)), comparator.mass.numerators.dtype)
    cells[:, comparator.experts] = comparator.mass.numerators
    if comparator.belongs_to("paths"):
        return [names[column] for column in cells.argmax(axis=1)]
    return write_table(replace(comparator.mass, numerators=cells, names=names))


def _read_log(record: LogRecord, problem: Problem) -> WeightLog:
    table = read_table(record.table)
    printing = np.array([[float(rational(cell)) for cell in row] for row in record.printing])
    if table.names != problem.cells.names or printing.shape != table.numerators.shape or (printing < 0).any():
        raise InputError("the logged weights do not fit the table")
    cells = with_gaps(table.numerators, table)
    return replace(WeightLog.of(cells, problem.scored, table.names), weights=table, printing=printing)
