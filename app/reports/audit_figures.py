"""The figures of an audit."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from regretlab import fast
from regretlab.fast.rules import rule_for
from regretlab.reference.algebra import to_float
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.claims import Claim, Verdict
from regretlab.reference.comparator import Comparator
from regretlab.reference.enclosure import Enclosure
from regretlab.reference.problem import Problem
from regretlab.reference.shapes import Array
from regretlab.reference.symbols import symbol
from regretlab.reference.theorems import claim as claim_named
from regretlab.reference.wording import count
from regretlab.reports import charts
from regretlab.reports.bins import MOST_BINS, Bins
from regretlab.reports.bounds import bound_so_far
from regretlab.reports.canvas import Drawing, NotDrawnError, Panel, panels
from regretlab.reports.replay import Replay, ends_at
from regretlab.verify.logs import WeightLog
from regretlab.verify.results import Audit, ClaimResult
from regretlab.verify.summary import segments_of, sides_of

DRAWN = "Drawn from floats, not certified."
_MOST_STRIPS = 8
_MOST_SWEPT_CELLS = 3 * 10**8
_LEAST_COST_OF_A_ROW = 10
_RATE_FACTORS = 10.0 ** np.arange(-2, 2.1, 0.5)
_SHARES = np.array([0, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1])


def audit_panels(
    audit: Audit, problem: Problem, arguments: Mapping[str, Any], only: Sequence[str] = ()
) -> dict[str, Panel]:
    """By name. `arguments` are the keywords that `verify.audit` got."""
    log = arguments.get("weights")
    if log is not None and not isinstance(log, WeightLog):
        log = WeightLog.of(log, problem)
    replay = Replay(audit, problem.scored, log)
    drawers: dict[str, tuple[str, Any]] = {
        "weights": ("Logged weights over time" if log else "Weights over time", _weights),
        "regret": ("Regret against its bound", _regret),
        "tightest": ("The tightest comparator", _tightest),
        "switches": ("Regret against the number of switches", _switches),
        "landscape": ("Tuning landscape", _landscape),
    }
    if (given := arguments.get("comparator")) is not None:
        drawers["comparator"] = ("The given comparator", partial(_given, given))
    drawers = {name: drawers[name] for name in only or drawers}
    drawn = panels({title: partial(draw, replay) for title, draw in drawers.values()})
    return dict(zip(drawers, drawn, strict=True))


def averaged(bins: Bins) -> str:
    return f" Each step is the mean of {bins.width:,} rows." if bins.width > 1 else ""


def _weights(replay: Replay) -> Drawing:
    problem, shifting, played = replay.problem, replay.audit.regret["shifting"], Bins.of(replay.weights)
    replay.require_faithful()
    path, caption = None, ""
    if shifting.path:
        columns = [replay.audit.experts.index(each.expert) for each in shifting.path]
        path = np.repeat(columns, [each.last - each.first + 1 for each in shifting.path])[
            problem.round_of_row
        ]
        limit = count(shifting.switches or 0, "switch", "es")
        caption = f"The strip is the best path with at most {limit}: {segments_of(shifting.path)}."
    chart = charts.weights(played, replay.audit.experts, "row" if problem.has_blocks else "round", path)
    return chart, f"{caption}{averaged(played)} {DRAWN}"


def _regret(replay: Replay) -> Drawing:
    shifting = replay.audit.regret["shifting"]
    if not shifting.path or shifting.value is None:
        raise NotDrawnError(shifting.reason)
    path = replay.comparator(shifting.path)
    claim = claim_named(shifting.claim) if shifting.claim else None
    chart, remark = _race(replay, path, shifting.value, claim, shifting.bound, linear=False)
    return chart, f"Against the best path, the regret ends at {shifting.value.shown(6)}. {remark}"


def _given(given: Any, replay: Replay) -> Drawing:
    regret, problem = replay.audit.regret.get("generalized"), replay.problem
    if regret is None or regret.value is None:
        raise NotDrawnError("the audit was given no comparator")
    comparator = Comparator.of(given, problem.cells.rows(problem.starts))
    claim, bound = claim_named(regret.claim) if regret.claim else None, regret.bound
    value, linear = regret.value, False
    for result in filter(is_on_regret, replay.audit.claims):  # a bound that it breaks is of more interest
        if (sides := result.comparator) and sides.verdict == Verdict.VIOLATED:
            claim, value, bound, linear = (
                result.claim,
                sides.regret,
                sides.bound,
                not result.claim.exp_concave,
            )
    chart, remark = _race(replay, comparator, value, claim, bound, linear, strips=True)
    return chart, f"The regret ends at {value.shown(6)}. {remark}"


def is_on_regret(result: ClaimResult) -> bool:
    """The sides of other claims are in other units."""
    return bool(result.claim.left == symbol("R"))


def _tightest(replay: Replay) -> Drawing:
    candidates = [
        (result.witness, result.claim, result.slack.lo)
        for result in filter(is_on_regret, replay.audit.claims)
        if result.witness and result.witness.segments and result.slack
    ]
    if not candidates:
        raise NotDrawnError("no bound on regret that was checked has a worst comparator here")
    witness, claim, _ = min(candidates, key=lambda candidate: candidate[2])
    segments, linear = witness.segments or (), not claim.exp_concave
    comparator = replay.comparator(segments)
    chart, remark = _race(replay, comparator, witness.regret, claim, witness.bound, linear, strips=True)
    fed = " Both sides are in the linear losses that the algorithm was fed."
    caption = f"{claim.id} has the least slack: {sides_of(witness)} at {segments_of(segments)}."
    return chart, f"{caption}{fed * (linear and replay.audit.setting.loss is not None)} {remark}"


def _race(
    replay: Replay,
    comparator: Comparator,
    regret: Enclosure,
    claim: Claim | None,
    bound: Enclosure | None,
    linear: bool,
    strips: bool = False,
) -> Drawing:
    """Regret and bound over time, each checked to end at its certified value."""
    curve, masses = replay.regret(comparator, linear), comparator.mass.floats()
    replay.require(curve, regret)
    rounds = _rounds_around(masses)
    limits, remark = (
        {},
        f"The bound of {claim.id} is infinite." if claim else "No bound covers this comparator.",
    )
    if claim and bound:
        so_far = bound_so_far(claim, comparator, replay)
        if so_far is not None and ends_at(so_far, bound):
            limits, how = {claim.id: np.append(0, so_far)[rounds]}, "what it has charged so far, ending at"
        else:
            limits, how = {claim.id: np.full(len(rounds), float(bound))}, "its final value,"
        remark = f"The dashed line is the bound of {claim.id}: {how} {bound.shown(6)}."
    heaviest = np.sort(np.argsort(-masses.sum(axis=0), kind="stable")[: _MOST_STRIPS * strips])
    shown = np.maximum.reduceat(masses[: rounds[-1], heaviest], rounds[:-1])
    names = [replay.audit.experts[comparator.experts[column]] for column in heaviest]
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


def _switches(replay: Replay) -> Drawing:
    audit = replay.audit
    losses = audit.regret["shifting"].loss_by_switches or ()
    if not any(losses):
        raise NotDrawnError(audit.regret["shifting"].reason)
    regrets = np.array([float(audit.learner_loss.lo - loss.lo) if loss else np.nan for loss in losses])
    chart = charts.curves(np.arange(len(losses)), {"": regrets}, "switches allowed", "regret")
    return (
        chart,
        "The learner's loss less that of the best path with at most so many switches, from the audit.",
    )


def _landscape(replay: Replay) -> Drawing:
    algorithm = replay.audit.algorithm
    own = algorithm.parameter_names()
    grid = _grid({name: value for name, value in algorithm.parameters().items() if name in own})
    if replay.problem.delay > 1:
        raise NotDrawnError("regretlab tune --report draws it for a run with a delay")
    if not grid:
        raise NotDrawnError("the algorithm has no constant eta, epsilon or alpha to vary")
    if _cost(replay, grid) > _MOST_SWEPT_CELLS:
        grid = {name: values[::2] for name, values in grid.items()}
    if _cost(replay, grid) > _MOST_SWEPT_CELLS:
        raise NotDrawnError("a grid of runs would take long on this input; regretlab tune --report draws one")
    replay.require_faithful()
    family = algorithm if isinstance(algorithm, GeneralizedShare) else type(algorithm)
    fixed = {name: value for name, value in algorithm.settings().items() if name not in (*grid, "rule")}
    arguments: dict[str, Any] = replay.arguments | fixed | grid
    totals = fast.sweep(family, replay.cells, **arguments).total_loss
    chart = charts.landscape(grid, totals / len(replay.cells), {"audited": algorithm})
    return chart, f"The mean loss that other parameters would have had, known only in hindsight. {DRAWN}"


def _grid(parameters: Mapping[str, Any]) -> dict[str, list[float]]:
    """Rates go two decades to each side of the audited one."""
    axes = {}
    if rate := next((name for name in ("epsilon", "eta") if name in parameters), None):
        rates = to_float(parameters[rate]) * _RATE_FACTORS
        if not (np.isfinite(rates) & (rates > 0)).all():
            raise NotDrawnError(f"{rate} is 0, or beyond the range of floats")
        axes[rate] = rates[rates < 1] if rate == "epsilon" else rates
    if "alpha" in parameters:
        axes["alpha"] = _SHARES
    return {name: values.tolist() for name, values in axes.items()}


def _cost(replay: Replay, grid: Mapping[str, list[float]]) -> float:
    """In cells of a run. A rule that reads its whole history pays for that in every round."""
    history = replay.audit.rounds if rule_for(replay.audit.algorithm).keeps_history else 1
    cells = len(replay.cells) * max(len(replay.audit.experts), _LEAST_COST_OF_A_ROW)
    return float(cells * history * np.prod([len(values) for values in grid.values()]))
