"""Ctrl-C, a closed pipe and a full disk leave no traceback and no half-written output."""

import os
import signal
from pathlib import Path

import pytest
from capped import ending, start
from support import cli

from regretlab import certificates

CERTIFICATE = Path(__file__).with_name("certificate-format-1.json")
FALSIFY = ["falsify", "--bound", "U/100", "--cases", 100, "--jobs", 1, "--save", "find"]
COMMANDS = {
    "audit": ["audit", "losses.csv", "--certificate", "c.json"],
    "falsify": [*FALSIFY, "--certificate", "c.json"],
    "claims": ["claims"],
    "recheck": ["recheck", CERTIFICATE],
}
# Says when the run has begun, and then keeps it going.
WAITING = """
import time
def rule(ops, step):
    with open("begun", "w"):
        pass
    time.sleep(200)
"""
pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs Linux's /dev/full")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("losses.csv").write_text("a,b\n0,1\n1,0\n0.5,1\n")
    Path("c.json").write_text("earlier")


def require_untouched():
    assert Path("c.json").read_text() == "earlier"
    assert not list(Path().rglob("*.tmp"))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_closed_pipe(command):
    reading, writing = os.pipe()
    os.close(reading)
    process = start(*COMMANDS[command], stdout=writing, RLIMIT_AS=None)
    os.close(writing)
    assert ending(process) == (141, "")
    assert "c.json" not in COMMANDS[command] or certificates.recheck("c.json").is_right


@pytest.mark.parametrize("command", ["audit", "claims", "recheck"])
def test_standard_output_on_a_full_disk(command):
    with Path("/dev/full").open("w") as full:
        status, messages = ending(start(*COMMANDS[command], stdout=full, RLIMIT_AS=None))
    assert (status, "No space left" in messages) == (2, True)


@pytest.mark.parametrize("command", ["audit", "falsify"])
def test_a_certificate_that_does_not_fit(command):
    status, messages = ending(start(*COMMANDS[command], RLIMIT_FSIZE=1000, RLIMIT_AS=None))
    assert (status, "c.json: File too large" in messages) == (2, True)
    require_untouched()


def test_a_full_disk_costs_no_result():
    outcome = cli("audit", "losses.csv", "--json", "--certificate", "/dev/full")
    assert (outcome.status, outcome.json["rounds"]) == (2, 3)


@pytest.mark.parametrize(
    "arguments",
    [
        [*COMMANDS["audit"], "--algorithm", "waiting.py:rule"],
        [*COMMANDS["falsify"], "--algorithm", "waiting.py:rule"],
        ["recheck", "begun"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_ctrl_c(arguments):
    Path("waiting.py").write_text(WAITING)
    os.mkfifo("begun")
    process = start(*arguments, RLIMIT_AS=None)
    # Opening a named pipe waits for its other end.
    with Path("begun").open("w" if arguments[0] == "recheck" else "r"):
        process.send_signal(signal.SIGINT)
        assert ending(process)[0] == 130
    require_untouched()
