"""The command line in a process of its own, under caps on memory and time."""

import subprocess
import sys

MEMORY_BYTES = 3 * 2**30
CPU_SECONDS = 20
_START = """
import os, resource, signal, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ.pop("REGRETLAB_DEBUG", None)
signal.signal(signal.SIGINT, signal.default_int_handler)
for name, cap in {caps!r}.items():
    resource.setrlimit(getattr(resource, name), (cap, cap))
from regretlab.cli import main
main()
"""


def start(*arguments, stdout=subprocess.PIPE, **caps):
    """A cap of None is lifted: JAX reserves far more address space than it uses."""
    caps = {"RLIMIT_AS": MEMORY_BYTES, "RLIMIT_CPU": CPU_SECONDS} | caps
    source = _START.format(caps={name: cap for name, cap in caps.items() if cap is not None})
    command = [sys.executable, "-B", "-c", source, *map(str, arguments)]
    return subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True)


def ending(process):
    """Its status and its messages, which never hold a traceback."""
    _, messages = process.communicate(timeout=300)
    assert "Traceback" not in messages
    assert "Exception ignored" not in messages
    return process.returncode, messages
