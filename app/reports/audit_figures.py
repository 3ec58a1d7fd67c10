"""The figures of an audit."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from regretlab import fast
from regretlab.reference.arithmetic.enclosure import Enclosure
from regretlab.reference.claims import Claim, Verdict
from regretlab.reference.comparators.comparator import Comparator
from regretlab.reference.formulas.algebra import to_float
from regretlab.reference.problems.loss_functions import LINEAR
from regretlab.reference.problems.shapes import Array
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.parameters import Unit
from regretlab.reference.support.wording import count
from regretlab.reference.symbols import symbol
from regretlab.reference.theorems import claim as claim_named
from regretlab.reports import charts
from regretlab.reports.bins import MOST_BINS, Bins
from regretlab.reports.bounds import bound_so_far
from regretlab.reports.canvas import Drawing, NotDrawnError, Panel, panels
from regretlab.reports.curves import Curves, ends_at
from regretlab.runner.grids import grid_over
from regretlab.verify.audits.results import Audit, ClaimResult, Segment, comparator_of
from regretlab.verify.audits.summary import segments_of, sides_of

DRAWN = "Drawn from floats, not certified."
_MOST_STRIPS = 8
_MOST_SWEPT_CELLS = 3 * 10**8
_LEAST_COST_OF_A_ROW = 10
_RATE_FACTORS = 10.0 ** np.arange(-2, 2.1, 0.5)
_SHARES = np.array([0, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1])


def audit_panels(audit: Audit, only: Sequence[str] = ()) -> dict[str, Panel]:
    """By name."""
    curves, log = Curves(audit), audit.question.log
    drawers: dict[str, tuple[str, Any]] = {
        "weights": ("Logged weights over time" if log else "Weights over time", _weights),
        "regret": ("Regret against its bound", _regret),
        "tightest": ("The tightest comparator", _tightest),
        "switches": ("Regret against the number of switches", _switches),
        "landscape": ("Tuning landscape", _landscape),
    }
    if audit.question.comparator is not None:
        drawers["comparator"] = ("The given comparator", _given)
    drawers = {name: drawers[name] for name in only or drawers}
    drawn = panels({title: partial(draw, curves) for title, draw in drawers.values()})
    return dict(zip(drawers, drawn, strict=True))


def averaged(bins: Bins) -> str:
    return f" Each step is the mean of {bins.width:,} rows." if bins.width > 1 else ""


def _weights(curves: Curves) -> Drawing:
    problem, shifting, played = curves.problem, curves.audit.regret["shifting"], Bins.of(curves.weights)
    path, caption = None, ""
    if shifting.path:
        columns = [curves.audit.experts.index(each.expert) for each in shifting.path]
        path = np.repeat(columns, [each.last - each.first + 1 for each in shifting.path])[
            problem.round_of_row
        ]
        limit = count(shifting.switches or 0, "switch", "es")
        caption = f"The strip is the best path with at most {limit}: {segments_of(shifting.path)}."
    chart = charts.weights(played, curves.audit.experts, "row" if problem.has_blocks else "round", path)
    sampling = 1 if curves.audit.question.log else curves.audit.run.evidence.trace.sampling
    sampled = f" The weights are those of one round in {sampling:,}." * (sampling > 1)
    return chart, f"{caption}{sampled}{averaged(played)} {DRAWN}"


def _regret(curves: Curves) -> Drawing:
    static = curves.audit.regret["static"]
    if static.value and static.bound and static.claim and not curves.audit.regret["shifting"].claim:
        whole = Segment(str(static.expert), 1, curves.audit.rounds)
        expert = comparator_of([whole], curves.audit.run.evidence.losses)
        chart, remark = _race(
            curves, expert, static.value, claim_named(static.claim), static.bound, linear=False
        )
        return chart, f"Against the best expert, the regret ends at {static.value.shown(6)}. {remark}"
    shifting = curves.audit.regret["shifting"]
    if not shifting.path or shifting.value is None:
        raise NotDrawnError(shifting.reason)
    path = comparator_of(shifting.path, curves.audit.run.evidence.losses)
    claim = claim_named(shifting.claim) if shifting.claim else None
    chart, remark = _race(curves, path, shifting.value, claim, shifting.bound, linear=False)
    return chart, f"Against the best path, the regret ends at {shifting.value.shown(6)}. {remark}"


def _given(curves: Curves) -> Drawing:
    regret, comparator = curves.audit.regret.get("generalized"), curves.audit.question.comparator
    if regret is None or regret.value is None or comparator is None:
        raise NotDrawnError("the audit was given no comparator")
    claim, bound = claim_named(regret.claim) if regret.claim else None, regret.bound
    value, linear = regret.value, False
    for result in filter(is_on_regret, curves.audit.claims):  # a bound that it breaks is of more interest
        if (sides := result.comparator) and sides.verdict == Verdict.VIOLATED:
            claim, value, bound, linear = (
                result.claim,
                sides.regret,
                sides.bound,
                not result.claim.exp_concave,
            )
    chart, remark = _race(curves, comparator, value, claim, bound, linear, strips=True)
    return chart, f"The regret ends at {value.shown(6)}. {remark}"


def is_on_regret(result: ClaimResult) -> bool:
    """The sides of other claims are in other units."""
    return bool(result.claim.left == symbol("R"))


def _tightest(curves: Curves) -> Drawing:
    candidates = [
        (result.witness, result.claim, result.slack.lo)
        for result in filter(is_on_regret, curves.audit.claims)
        if result.witness and result.witness.segments and result.slack
    ]
    if not candidates:
        raise NotDrawnError("no bound on regret that was checked has a worst comparator here")
    witness, claim, _ = min(candidates, key=lambda candidate: candidate[2])
    segments, linear = witness.segments or (), not claim.exp_concave
    comparator = comparator_of(segments, curves.audit.run.evidence.losses)
    chart, remark = _race(curves, comparator, witness.regret, claim, witness.bound, linear, strips=True)
    fed = " Both sides are in the linear losses that the algorithm was fed."
    caption = f"{claim.id} has the least slack: {sides_of(witness)} at {segments_of(segments)}."
    return chart, f"{caption}{fed * (linear and curves.audit.setting.loss is not None)} {remark}"


def _race(
    curves: Curves,
    comparator: Comparator,
    regret: Enclosure,
    claim: Claim | None,
    bound: Enclosure | None,
    linear: bool,
    strips: bool = False,
) -> Drawing:
    """Regret and bound over time, each checked to end at its certified value."""
    curve, masses = curves.regret(comparator, linear), comparator.mass.floats()
    # A regret that is exactly 0 is drawn as rounding errors.
    if not ends_at(curve, regret, 1e-6 * float(curves.audit.loss_range)):
        raise NotDrawnError("a sum in floats does not reproduce the certified regret on this input")
    rounds = _rounds_around(masses)
    limits, remark = (
        {},
        f"The bound of {claim.id} is infinite." if claim else "No bound covers this comparator.",
    )
    if claim and bound:
        so_far = bound_so_far(claim, comparator, curves.audit.run.evidence)
        if so_far is not None and ends_at(so_far, bound):
            limits, how = {claim.id: np.append(0, so_far)[rounds]}, "what it has charged so far, ending at"
        else:
            limits, how = {claim.id: np.full(len(rounds), float(bound))}, "its final value,"
        remark = f"The dashed line is the bound of {claim.id}: {how} {bound.shown(6)}."
    heaviest = np.sort(np.argsort(-masses.sum(axis=0), kind="stable")[: _MOST_STRIPS * strips])
    shown = np.maximum.reduceat(masses[: rounds[-1], heaviest], rounds[:-1])
    names = [curves.audit.experts[comparator.experts[column]] for column in heaviest]
    chart = charts.regret_and_bound(
        rounds, np.append(0, curve)[rounds], limits, dict(zip(names, shown.T, strict=True))
    )
    return chart, f"{remark} {DRAWN}"


def _rounds_around(masses: Array) -> Array:
    """The rounds to draw: those in which the comparator is on, with a margin."""
    on = np.flatnonzero(masses.any(axis=1))
    first, last = (on[0], on[-1] + 1) if len(on) else (0, len(masses))
    margin = max((last - first) // 4, 2)
    spaced = np.linspace(max(first - margin, 0), min(last + margin, len(masses)), MOST_BINS).round()
    return np.unique([*spaced, first, last]).astype(int)


def _switches(curves: Curves) -> Drawing:
    audit = curves.audit
    losses = audit.regret["shifting"].loss_by_switches or ()
    if not any(losses):
        raise NotDrawnError(audit.regret["shifting"].reason)
    regrets = np.array([float(audit.learner_loss.lo - loss.lo) if loss else np.nan for loss in losses])
    chart = charts.curves(np.arange(len(losses)), {"": regrets}, "switches allowed", "regret")
    return (
        chart,
        "The learner's loss less that of the best path with at most so many switches, from the audit.",
    )


def _landscape(curves: Curves) -> Drawing:
    algorithm, problem = curves.audit.algorithm, curves.problem
    if problem.delay > 1:
        raise NotDrawnError("regretlab tune --report draws it for a run with a delay")
    grid = _grid(algorithm)
    if not grid:
        raise NotDrawnError("the algorithm has no constant parameter to vary")
    if _cost(curves, grid) > _MOST_SWEPT_CELLS:
        grid = {name: values[::2] for name, values in grid.items()}
    if _cost(curves, grid) > _MOST_SWEPT_CELLS:
        raise NotDrawnError("a grid of runs would take long on this input; regretlab tune --report draws one")
    cells = problem.cells.floats()
    arguments: dict[str, Any] = {
        "outcomes": problem.outcomes and problem.outcomes.floats()[:, 0],
        "loss": None if problem.loss == LINEAR else problem.loss,
        "gradient": problem.gradient,
        "blocks": problem.blocks if problem.has_blocks else None,
    }
    own = np.atleast_1d(fast.sweep(algorithm, cells, **arguments).total_loss)
    if not curves.audit.question.log and not ends_at(
        own, curves.audit.learner_loss, float(curves.audit.loss_range)
    ):
        raise NotDrawnError("a run in floats does not reproduce the certified loss on this input")
    arguments |= grid
    totals = fast.sweep(algorithm, cells, **arguments).total_loss
    chart = charts.landscape(grid, totals / len(cells), {"audited": algorithm})
    return chart, f"The mean loss that other parameters would have had, known only in hindsight. {DRAWN}"


def _grid(algorithm: Algorithm) -> dict[str, list[float]]:
    """Rates go two decades to each side of the audited one."""
    values = algorithm.parameters()
    constant = {name: each for name, each in algorithm.declarations.items() if name in values}
    audited = (
        to_float(values[name] ** (-1 if each.unit is Unit.LOSS and values[name] else 1))
        for name, each in constant.items()
        if each.unit.has_dimension
    )
    rates = next(audited, 1.0) * _RATE_FACTORS
    if not (np.isfinite(rates) & (rates > 0)).all():
        raise NotDrawnError("its rate is 0, or beyond the range of floats")
    return grid_over(constant, rates.tolist(), _SHARES.tolist())


def _cost(curves: Curves, grid: Mapping[str, list[float]]) -> float:
    """In cells of a run. A rule that reads its whole history pays for that in every round."""
    audit = curves.audit
    cells = curves.problem.cells.rounds * max(len(audit.experts), _LEAST_COST_OF_A_ROW)
    history = audit.rounds if audit.algorithm.looks_back else 1
    return float(cells * history * np.prod([len(values) for values in grid.values()]))
