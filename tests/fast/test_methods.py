"""The paths meant for a GPU, on the CPU."""

import os
import subprocess
import sys
from unittest import mock

import jax
import numpy as np
import pytest

from regretlab import (
    Auto,
    FixedShare,
    Hedge,
    InputError,
    PastPosteriors,
    Projected,
    SparseShare,
    TimeVarying,
    fast,
    reference,
    verify,
)
from regretlab.fast import pallas

BATCH = np.random.default_rng(6).random((35, 40, 3))
KERNELS = [
    Hedge(900),
    FixedShare(2, "0.05", prior=[1, 2, 5]),
    Projected(5, "0.3"),
    SparseShare(3, "0.1", "0.01"),
    PastPosteriors(3, "0.1"),
    TimeVarying(),
]


@pytest.mark.parametrize("algorithm", KERNELS, ids=lambda each: each.name)
def test_a_batch_in_one_kernel(algorithm):
    run = fast.run(algorithm, BATCH, method="pallas")
    for series in (0, 34):
        exact = reference.run(algorithm, BATCH[series])
        np.testing.assert_allclose(run.weights[series], exact.weights.astype(float), rtol=1e-10, atol=1e-305)
        np.testing.assert_allclose(run.losses[series], exact.losses.astype(float), rtol=1e-10)


def test_a_sweep_in_one_kernel():
    etas, alphas = [0.1, 3, 900], [0, 0.1]
    expected = [
        [float(reference.run(FixedShare(eta, alpha), BATCH[0]).total_loss) for alpha in alphas]
        for eta in etas
    ]
    np.testing.assert_allclose(
        fast.sweep(FixedShare, BATCH[0], eta=etas, alpha=alphas, method="pallas").total_loss,
        expected,
        rtol=1e-11,
    )


@pytest.fixture
def lowered(monkeypatch):
    """Each kernel that the test traces, as it would be handed to a GPU."""
    pytest.importorskip("jax.experimental.pallas.triton", reason="this JAX has no Triton backend")
    interpreted, texts = pallas.scan_in_one_kernel, []

    def also_lower(step, carry, rows, constants, shared=()):
        places = [
            index for index, part in enumerate(jax.tree.leaves(rows)) if any(part is each for each in shared)
        ]

        def for_gpu(carry, rows, constants):
            return interpreted(
                step, carry, rows, constants, [jax.tree.leaves(rows)[index] for index in places]
            )

        with mock.patch.object(pallas, "on_cpu", return_value=False):
            shapes = jax.tree.map(
                lambda part: jax.ShapeDtypeStruct(part.shape, part.dtype), (carry, rows, constants)
            )
            texts.append(jax.jit(for_gpu).trace(*shapes).lower(lowering_platforms=("cuda",)).as_text())
        return interpreted(step, carry, rows, constants, shared)

    monkeypatch.setattr(pallas, "scan_in_one_kernel", also_lower)
    yield
    assert texts
    assert all("triton" in text and "stablehlo.while" not in text for text in texts)


@pytest.mark.parametrize("algorithm", KERNELS, ids=lambda each: each.name)
def test_a_batchs_kernel_lowers_for_a_gpu(algorithm, lowered):
    assert fast.run(algorithm, BATCH[:2, :9] * 1e4, method="pallas").losses.shape == (2, 9)


def test_a_sweeps_kernel_lowers_for_a_gpu(lowered):
    assert fast.sweep(
        FixedShare, BATCH[0, :9], eta=[1, 2], alpha=[0, 1], method="pallas"
    ).total_loss.shape == (2, 2)


def test_the_falsifiers_kernel_lowers_for_a_gpu(lowered):
    assert verify.falsify("theorem-2", eta=1, where="T <= 3", cases=1, method="pallas").counterexample is None


def test_the_falsifiers_restarts_in_one_kernel():
    found = verify.falsify(
        reference.Bound("no-entry-price", "u1*log(d)/eta + eta*U/8"), FixedShare, cases=9000, method="pallas"
    )
    assert found.counterexample.audit.claims[0].verdict == "violated"


@pytest.mark.parametrize(
    "algorithm", [Hedge(40), FixedShare(2, "0.01", prior=[1, 2, 5]), FixedShare(1, 1e-300)], ids=str
)
@pytest.mark.parametrize("rounds", [1, 64, 1400])
def test_a_run_in_parallel_over_time(algorithm, rounds):
    losses = BATCH.reshape(-1, 3)[:rounds]
    run, exact = fast.run(algorithm, losses, method="parallel-time"), reference.run(algorithm, losses)
    np.testing.assert_allclose(run.weights, exact.weights.astype(float), rtol=1e-10, atol=1e-305)
    np.testing.assert_allclose(run.losses, exact.losses.astype(float), rtol=1e-10)


@pytest.mark.parametrize(
    ("algorithm", "losses", "method"),
    [
        (Auto(), BATCH, "pallas"),
        (Projected(1, 0), BATCH, "parallel-time"),
        (Hedge(1), [[0, None]], "pallas"),
        (Hedge(1), BATCH, "cuda"),
    ],
)
def test_a_method_refuses_what_it_cannot_run(algorithm, losses, method):
    with pytest.raises(InputError, match="method"):
        fast.run(algorithm, losses, method=method)


def test_a_batch_is_sharded_over_the_devices():
    script = """
import numpy as np
from regretlab import FixedShare, fast, reference
from regretlab.fast.loops import Loop

call, devices = Loop.__call__, set()
def watched(*arguments):
    carry, kept = call(*arguments)
    devices.add(len({str(shard.index) for shard in carry.lowest.addressable_shards}))
    return carry, kept
Loop.__call__ = watched

batch, algorithm = np.random.default_rng(0).random((6, 20, 3)), FixedShare(2, "0.1")
exact = [reference.run(algorithm, series).weights.astype(float) for series in batch]
np.testing.assert_allclose(fast.run(algorithm, batch).weights, exact, rtol=1e-12)
total = fast.sweep(FixedShare, batch[0], eta=[1, 2, 3], alpha=[0.1, 0.2]).total_loss[1, 0]
np.testing.assert_allclose(total, float(reference.run(algorithm, batch[0]).total_loss), rtol=1e-12)
assert devices == {3}, devices
"""
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=3", "JAX_PLATFORMS": "cpu"}
    result = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | flags, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
