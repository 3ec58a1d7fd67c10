"""regretlab among other programs: redirections, owners, signals, threads and a host's JAX."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import jax
import numpy as np
import pytest
import textbook
from support import cli, write_csv

from regretlab import Auto, FixedShare, Hedge, PastPosteriors, Projected, fast, reference, verify
from regretlab.reference.support.files import replacing

REGRETLAB = f"{sys.executable} -m regretlab"
LOSSES = [[0, 1], [0.5, 0.25], [1, 0]]
pytestmark = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="it needs Linux's /proc")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(Path("losses.csv"), "ab", LOSSES)


def shell(line):
    return subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True)


def test_rows_sent_to_standard_output_by_name_are_appended():
    Path("history.csv").write_text("earlier\n")
    assert shell(f"{REGRETLAB} run losses.csv --output /dev/stdout >> history.csv").returncode == 0
    assert Path("history.csv").read_text() == "earlier\n" + cli("run", "losses.csv").out


def test_a_certificate_sent_to_a_descriptor_is_appended():
    Path("history").write_text("earlier\n")
    Path("link").symlink_to("/dev/fd/7")
    assert shell(f"{REGRETLAB} audit losses.csv --certificate link 7>> history").returncode == 0
    assert Path("history").read_text().startswith('earlier\n{\n "regretlab-certificate"')


@pytest.mark.parametrize("command", ["run long.csv --output", "audit long.csv --claim lemma-1 --certificate"])
def test_a_reader_that_leaves_is_no_violation(command):
    write_csv(Path("long.csv"), "ab", LOSSES * 3000)
    result = shell(f"{REGRETLAB} {command} /dev/stdout | head -1")
    assert result.returncode == 141
    assert "pipe" not in result.stderr


def test_a_state_keeps_its_owner_and_permissions():
    for day in (1, 2):
        write_csv(Path(f"{day}.csv"), ["date", "a", "b"], [[f"2024-01-0{day}", 0, 1]])
    assert cli("run", "1.csv", "--state", "s.json").status == 0
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown("s.json", *owner)
    Path("s.json").chmod(0o600)
    assert cli("run", "2.csv", "--state", "s.json").status == 0
    for status in (Path(name).stat() for name in ("s.json", "s.json.previous")):
        assert (status.st_mode & 0o777, status.st_uid, status.st_gid) == (0o600, *owner)


def test_the_drafts_of_killed_writers_are_cleared_and_no_others():
    killed = "import os\nfrom regretlab.reference.support.files import replacing\n"
    killed += "with replacing({!r}): os.kill(os.getpid(), 9)"
    for name in ("s.json", "s.json.previous", "out.csv"):
        subprocess.run([sys.executable, "-c", killed.format(name)])
    assert len(list(Path().glob(".*.tmp"))) == 3
    Path(".out.csv.notes.tmp").touch()
    with replacing("out.csv") as live:
        live.write(b"mine")
        assert shell(f"{REGRETLAB} run losses.csv --state s.json --output out.csv").returncode == 0
    assert [path.name for path in Path().glob(".*.tmp")] == [".out.csv.notes.tmp"]


def living(group):
    states = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            states.append(path.read_text().rpartition(")")[2].split())
        except OSError:
            continue
    return [state for state in states if int(state[2]) == group and state[0] != "Z"]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_command(ending):
    Path("waits.py").write_text(
        "import time\ndef rule(ops, step):\n    open('begun', 'w')\n    time.sleep(200)\n"
    )
    arguments = ["audit", "losses.csv", "losses.csv", "--jobs", "2", "--algorithm", "waits.py:rule"]
    with subprocess.Popen(
        [*REGRETLAB.split(), *arguments], start_new_session=True, stderr=subprocess.DEVNULL
    ) as process:
        deadline = time.monotonic() + 100
        while not Path("begun").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        assert len(living(process.pid)) >= 3
        process.send_signal(ending)
    while living(process.pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not living(process.pid)
    assert process.returncode == (143 if ending == signal.SIGTERM else -9)


def test_threads_with_and_without_sleepers_finish():
    def combine(sleeps):
        forecasts = [["0.1", "0.9", None if sleeps else "0.5"]] * 30
        for _ in range(8):
            done.append(reference.combine(FixedShare(1, "0.1"), forecasts, [0, 1] * 15, loss="log"))

    done, before = [], sys.getswitchinterval()
    threads = [threading.Thread(target=combine, args=(number % 2,), daemon=True) for number in range(4)]
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(60)
    finally:
        sys.setswitchinterval(before)
    assert len(done) == 32


HOSTS = {
    "inside jit": lambda call: jax.jit(lambda x: x + 0 * call())(0.0),
    "debug_nans": jax.debug_nans,
    "debug_infs": jax.debug_infs,
    "disable_jit": jax.disable_jit,
    "strict dtypes": lambda _: jax.numpy_dtype_promotion("strict"),
    "strict ranks": lambda _: jax.numpy_rank_promotion("raise"),
    "no transfers": lambda _: jax.transfer_guard("disallow"),
}


@pytest.mark.parametrize("host", HOSTS)
def test_a_run_does_not_mind_its_hosts_jax(host):
    expected, results = np.array(textbook.run("hedge", LOSSES, 2)[0], float), []

    def runs():
        results.append(fast.run(Hedge(2), LOSSES).weights)
        results.append(fast.run(Projected(2, 0), [LOSSES, LOSSES]).weights[1])
        results.append(fast.run(Hedge(2), LOSSES, method="parallel-time").weights)
        assert np.isfinite(fast.combine(Auto(), [[1, None], [2, 3]], [1, 2]).total_loss)
        return fast.sweep(FixedShare, LOSSES, eta=[1, 2], alpha=[0, 1]).total_loss[1, 0]

    with ExitStack() as stack:
        if host == "inside jit":
            HOSTS[host](runs)
        else:
            stack.enter_context(HOSTS[host](True))
            assert runs() == pytest.approx((expected[:-1] * LOSSES).sum(), rel=1e-14)
    np.testing.assert_allclose(results, [expected] * 3, rtol=1e-14)


@pytest.mark.parametrize("host", ["debug_infs", "strict dtypes", "strict ranks"])
def test_the_kernels_do_not_mind_their_hosts_jax(host):
    decaying = PastPosteriors(2, 0, "decaying")
    with HOSTS[host](True):
        for algorithm in (Projected(2, 0), decaying, FixedShare(2, 0)):
            state = fast.step(algorithm, fast.init(algorithm, 2, rounds=1), np.array(LOSSES[0], float))[0]
            np.testing.assert_allclose(fast.weights(state)[1], 1 / (1 + np.exp(2)), rtol=1e-6)
        assert fast.step(Auto(), fast.init(Auto(), 2), np.array(LOSSES[0], float))[1] == pytest.approx(0.5)


@pytest.mark.parametrize("module", ["compiled", "sched", "package.inner"])
def test_code_that_numba_caches_can_be_checked_twice_and_then_imported(module):
    pytest.importorskip("numba")
    Path("package").mkdir()
    Path("package/__init__.py").write_text("ONE = 1\n")
    file = Path(f"{module.replace('.', '/')}.py")
    file.write_text(
        f"import numba, numpy as np\nfrom {'.' if '.' in module else 'package'} import ONE\n"
        "@numba.njit(cache=True)\n"
        "def uniform(losses, eta, alpha):\n"
        "    return np.full(losses.shape, ONE / losses.shape[1])\n"
    )
    script = Path(sys.executable).with_name("regretlab")
    check = f"{script} verify --implementation {file}:uniform --alpha 1 --cases 2"
    call = f"{sys.executable} -c 'import {module}, numpy; {module}.uniform(numpy.eye(2), 1.0, 1.0)'"
    result = shell(f"{check} && {check} && {call}")
    assert result.returncode == 0, result.stdout + result.stderr


def test_checks_in_threads_leave_the_process_as_it_was():
    def uniform(losses, eta, alpha):
        seen.append((sys.stdout, len(warnings.filters)))
        return np.full(losses.shape, 1 / losses.shape[1])

    seen, example = [], {"losses": LOSSES, "parameters": {"eta": 1}}
    before = sys.stdout, len(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(lambda _: verify.check(uniform, alpha=1, examples=[example]), range(2)))
    assert set(seen) == {before}


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("--help > >(:)", 141),
        ("audit missing.csv 2> /dev/full", 2),
        ("audit --no-such-option 2> /dev/full", 2),
        ("audit missing.csv 2>&-", 2),
        ("audit losses.csv >&-", 0),
        ("audit losses.csv > /dev/full", 2),
    ],
)
def test_a_stream_that_is_gone_is_no_violation(line, status):
    result = shell(f"{REGRETLAB} {line}")
    assert (result.returncode, result.stdout) == (status, "")


def test_failures_are_saved_though_the_reader_has_left():
    Path("wrong.py").write_text("def f(losses, eta, alpha): return losses\n")
    assert (
        shell(f"{REGRETLAB} verify --implementation wrong.py:f --cases 1 --save f.json > >(:)").returncode
        == 141
    )
    assert json.loads(Path("f.json").read_text())["failures"]


def test_a_certificate_on_standard_output_stands_alone():
    assert "theorem-2" in shell(f"{REGRETLAB} audit losses.csv --certificate /dev/stdout > c.json").stderr
    assert cli("recheck", "c.json").status == 0


def test_a_read_only_state_leaves_its_lock_writable():
    for _ in range(2):
        assert cli("run", "losses.csv", "--state", "s.json").status == 0
        Path("s.json").chmod(0o440)
    assert all(lock.stat().st_mode & 0o600 == 0o600 for lock in Path().glob("*.lock"))
