import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest

from regretlab import (
    Auto,
    FixedShare,
    Hedge,
    InputError,
    PastPosteriors,
    Projected,
    RandomizedWeightedMajority,
    SparseShare,
    TimeVarying,
    fast,
    reference,
    verify,
)

ALGORITHMS = [
    Hedge(3),
    RandomizedWeightedMajority("0.3"),
    RandomizedWeightedMajority("0.3", linear=True),
    FixedShare(2, "0.05", prior=[1, 2, 5]),
    Projected(5, "0.3", prior=[1, 2, 5]),
    SparseShare(3, "0.1", "0.01"),
    PastPosteriors(3, "0.1"),
    PastPosteriors(3, "0.1", "decaying"),
    TimeVarying(),
    Auto(),
]
every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda each: each.name)
LOSSES = np.random.default_rng(0).random((50, 3))


def assert_agrees(algorithm, losses, eta=5):
    exact, quick = reference.run(algorithm, losses), fast.run(algorithm, losses)
    allowed = verify.tolerance(len(losses), eta, loss_range=max(np.ptp(losses), 1))
    np.testing.assert_allclose(quick.weights, exact.weights.astype(float), rtol=allowed, atol=1e-305)
    np.testing.assert_allclose(quick.losses, exact.losses.astype(float), rtol=allowed, atol=1e-305)
    np.testing.assert_allclose(
        fast.run(algorithm, losses, keep_weights=False).losses, quick.losses, rtol=allowed, atol=1e-305
    )


@every_algorithm
def test_runs_agree_with_the_reference(algorithm):
    assert_agrees(algorithm, LOSSES)


@pytest.mark.parametrize("family", [FixedShare, Projected, SparseShare, PastPosteriors, TimeVarying])
@pytest.mark.parametrize("eta", [1e-9, 1, 1e6])
@pytest.mark.parametrize("alpha", [0, 1e-300, 1])
def test_extreme_parameters(family, eta, alpha):
    assert_agrees(family(eta, alpha), LOSSES, eta)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (20, 1)])
@pytest.mark.parametrize("family", [FixedShare, Projected])
def test_one_round_or_one_expert(family, shape):
    assert_agrees(family(1, "0.1"), LOSSES[: shape[0], : shape[1]])


@pytest.mark.parametrize(
    "algorithm", [Hedge(1), FixedShare(1, 0), FixedShare(1, 1e-300), FixedShare(1, "1e-9")], ids=str
)
def test_an_expert_that_falls_ten_thousand_behind_comes_back(algorithm):
    losses = np.array([[0, 1, 1]] * 10_000 + [[1, 0, 1]] * 10_050, float)
    assert_agrees(algorithm, losses, 1)
    assert fast.run(algorithm, losses).weights[-1, 1] > 0.999


def test_a_tiny_share_survives_large_losses():
    assert_agrees(FixedShare(1, 1e-300), np.array([[0, 800], [709, 0], [0, 40]], float), 1)


def test_hedge_keeps_its_digits_where_plain_sums_would_not():
    losses = np.array([[0, 0.9, 1]] * 500 + [[0.9, 0, 1]] * 500)
    assert fast.run(Hedge(100), losses).weights[-1, :2] == pytest.approx([0.5, 0.5], rel=1e-11)


@pytest.mark.parametrize(
    "algorithm",
    [FixedShare(1, "0.01"), FixedShare("0.001", "1e-6"), Hedge("0.5"), PastPosteriors(1, "0.01")],
    ids=str,
)
@pytest.mark.parametrize("experts", [3, 70])
def test_long_runs_agree_with_one_plain_scan(algorithm, experts):
    losses = np.random.default_rng(1).random((600_000 // experts + 7, experts))
    with jax.enable_x64(True):
        weights, suffered, _ = fast.scan(algorithm, losses)
    run = fast.run(algorithm, losses)
    np.testing.assert_allclose(run.weights, weights, rtol=1e-9)
    np.testing.assert_allclose(run.losses, suffered, rtol=1e-9)


@every_algorithm
def test_leading_axes_are_a_batch(algorithm):
    batch = np.random.default_rng(2).random((2, 3, 12, 3))
    run = fast.run(algorithm, batch)
    assert (run.weights.shape, run.losses.shape) == ((2, 3, 13, 3), (2, 3, 12))
    for index in [(0, 0), (1, 2)]:
        np.testing.assert_allclose(
            run.weights[index], reference.run(algorithm, batch[index]).weights.astype(float), rtol=1e-12
        )


@pytest.mark.parametrize(
    ("family", "axes"),
    [
        (FixedShare, {"eta": [0.1, "2", 900], "alpha": [0, 1e-300, 0.1, 1]}),
        (FixedShare, {"alpha": [0.2, 0.1], "eta": [1, 2, 3]}),
        (Projected, {"eta": [1, 5], "alpha": [0.01, 0.5]}),
        (SparseShare, {"eta": [1, 5], "alpha": [0.1], "gamma": [0, 0.5]}),
        (RandomizedWeightedMajority, {"epsilon": [0.1, 0.9]}),
        (TimeVarying, {"eta": [1, 2], "alpha": [0.1, 0.2]}),
        (TimeVarying, {"eta": ["1/t", [2] * 50], "alpha": ["1/t", "1/t**2", 0]}),
    ],
)
@pytest.mark.parametrize("outcomes", [None, LOSSES[:, 0] / 2])
def test_a_sweep_has_an_axis_a_parameter(family, axes, outcomes):
    totals = fast.sweep(family, LOSSES, outcomes=outcomes, **axes).total_loss
    assert totals.shape == tuple(map(len, axes.values()))
    for index in np.ndindex(totals.shape):
        algorithm = family(**{name: values[i] for (name, values), i in zip(axes.items(), index, strict=True)})
        exact = reference.combine(algorithm, LOSSES, outcomes, loss=None if outcomes is None else "square")
        assert totals[index] == pytest.approx(float(exact.total_loss), rel=1e-9)


def test_a_sweep_keeps_single_values_fixed_and_checks_every_value():
    assert fast.sweep(PastPosteriors, LOSSES, eta=[1, 2], alpha=0.1, past="decaying").total_loss.shape == (2,)
    with pytest.raises(InputError, match="alpha must be between 0 and 1"):
        fast.sweep(FixedShare, LOSSES, eta=[1], alpha=[0.5, 2])


@pytest.mark.parametrize("container", [np.array, jnp.array, np.ndarray.tolist, pd.DataFrame, pl.DataFrame])
def test_results_are_float64_and_the_hosts_setting_is_untouched(container):
    run = fast.run(Hedge(1), container(np.array([[0.0, 1.0], [0.0, 1.0], [1.0, 1.0]])))
    assert (type(run.weights), run.weights.dtype) == (np.ndarray, np.float64)
    assert run.weights[-1, 1] == pytest.approx(1 / (1 + np.exp(2)), rel=1e-15)
    assert jnp.zeros(1).dtype == jnp.float32


@every_algorithm
def test_kernels_follow_their_inputs_dtype_under_a_hosts_jit(algorithm):
    weights = jax.jit(lambda losses: fast.scan(algorithm, losses)[0])(jnp.array(LOSSES))
    assert weights.dtype == jnp.float32
    np.testing.assert_allclose(weights, reference.run(algorithm, LOSSES).weights.astype(float), rtol=1e-3)


@pytest.mark.parametrize("family", [FixedShare, Projected, SparseShare])
def test_kernels_compose_with_vmap_grad_and_scan(family):
    algorithm = family(1, "0.3")

    def total_loss(eta):
        state = fast.init(algorithm, 3)
        return jax.lax.scan(lambda state, row: fast.step(algorithm, state, row, eta=eta), state, LOSSES)[
            1
        ].sum()

    with jax.enable_x64(True):
        slopes = jax.vmap(jax.grad(total_loss))(jnp.array([1.0, 4.0]))
    for eta, slope in zip((1, 4), np.array(slopes), strict=True):
        above, below = (
            reference.run(family(f"{eta} {sign} 1e-9", "0.3"), LOSSES).total_loss for sign in "+-"
        )
        assert slope == pytest.approx(float(above - below) / 2e-9, rel=1e-5)


@pytest.mark.parametrize(
    ("algorithm", "losses", "message"),
    [
        (Hedge(1), [[0, np.inf]], "row 1, column 'expert2': the cell is infinite"),
        (Hedge(1), np.full((2, 9, 2), -np.inf), r"series \(0,\), row 1"),
        (Hedge(1), [[0, "x"]], "'x' is not a number"),
        (Hedge(1), [0, 1], "a row a round"),
        (Hedge(1), np.zeros((0, 2)), "no rows"),
        (FixedShare(1, "1e-400"), [[0, 1]], "alpha is outside the range of float64"),
        (Hedge("1e300"), [[0, 1e300], [1e300, 0]], "left the range of floats"),
        (RandomizedWeightedMajority("0.5", linear=True), [[0, 2]], r"losses in \[0, 1\]"),
        (TimeVarying("t"), [[0, 1]] * 2, "must not increase"),
        (FixedShare, [[0, 1]], "expected an algorithm with its parameters"),
    ],
)
def test_bad_input_is_refused(algorithm, losses, message):
    with pytest.raises(InputError, match=message):
        fast.run(algorithm, losses)
