"""The paths meant for a GPU, on the CPU."""

import os
import subprocess
import sys

import numpy as np
import pytest

from regretlab import (
    FixedShare,
    Hedge,
    InputError,
    Projected,
    fast,
    reference,
)

BATCH = np.random.default_rng(6).random((35, 40, 3))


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
        (Hedge(1), BATCH, "pallas"),
        (Projected(1, 0), BATCH, "parallel-time"),
        (Hedge(1), [[0, None]], "parallel-time"),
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
from regretlab.fast.engine.loops import Loop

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
