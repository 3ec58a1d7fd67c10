"""A program in any language, spoken to in JSON lines. docs/test-your-implementation.md has the protocol."""

import json
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from regretlab.reference.errors import InputError
from regretlab.reference.problems.shapes import Array
from regretlab.verify.conformance.subjects import (
    Answer,
    HangError,
    NoAnswerError,
    Subject,
    as_weights,
    in_background,
)

_GRACE_SECONDS = 1
_QUOTED_BYTES = 300
_LONGEST_REPLY_BYTES = 2**28


class Command(Subject):
    """One long-lived process, started again only after it has crashed. No shell is involved."""

    imports = ("from regretlab.verify.conformance import Command",)

    def __init__(self, command: str | Sequence[str]) -> None:
        try:
            self.words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
        except ValueError as error:
            raise InputError(f"cannot read the command {command!r}: {error}") from None
        if not self.words:
            raise InputError("the command is empty")
        self.label = shlex.join(self.words)
        self.source = f"Command({self.label!r})"
        self._running: _Process | None = None

    def answer(self, algorithm: str, losses: Array, parameters: dict[str, Any], seconds: float) -> Answer:
        request = {"algorithm": algorithm, "parameters": parameters, "losses": losses.tolist()}
        self._running = self._running or _Process(self.words)
        try:
            reply = _parsed(self._running.exchange(json.dumps(request).encode() + b"\n", seconds))
        except NoAnswerError:
            self.close()  # its later lines could no longer be matched to requests
            raise
        if reply.get("error") is not None:
            raise NoAnswerError(f"it reported an error: {reply['error']}")
        return Answer(as_weights(reply.get("weights")))

    def close(self) -> None:
        if self._running:
            self._running.stop()
            self._running = None


def _parsed(line: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(reply := json.loads(line), dict) and reply.keys() & {"weights", "error"}:
            return reply
    quoted = line[:_QUOTED_BYTES].decode(errors="replace").strip()
    raise NoAnswerError(f'it wrote {quoted!r}, not one line of JSON with "weights" or "error"')


class _Process:
    def __init__(self, words: list[str]) -> None:
        with ExitStack() as stack:
            self.messages = stack.enter_context(tempfile.TemporaryFile())
            try:
                self.child = subprocess.Popen(
                    words,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self.messages,
                    start_new_session=True,
                )
            except OSError as error:
                raise InputError(f"cannot start {words[0]}: {error.strerror}") from None
            stack.pop_all()
        assert self.child.stdin
        assert self.child.stdout
        self.requests, self.replies = self.child.stdin, self.child.stdout
        self.waiting = False

    def exchange(self, request: bytes, seconds: float) -> bytes:
        def talk() -> bytes:
            with suppress(BrokenPipeError):
                self.requests.write(request)
                self.requests.flush()
            return self.replies.readline(_LONGEST_REPLY_BYTES)

        self.waiting = True
        try:
            line: bytes = in_background(talk).result(seconds)
        except TimeoutError:
            raise HangError(seconds) from None
        self.waiting = False
        if not line:
            raise NoAnswerError(self._last_words())
        return line

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(_GRACE_SECONDS)
        self.messages.seek(max(self.messages.seek(0, os.SEEK_END) - _QUOTED_BYTES, 0))
        said = " ".join(self.messages.read().decode(errors="replace").split())
        ending = (
            "closed its output" if self.child.poll() is None else f"ended with status {self.child.returncode}"
        )
        return f"it {ending} before it answered{f', saying: {said}' if said else ''}"

    def stop(self) -> None:
        """Let it see the end of its input, then end whatever is left of it and its children."""
        if not self.waiting:
            with suppress(OSError, subprocess.TimeoutExpired):
                self.requests.close()
                self.child.wait(_GRACE_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            if hasattr(os, "killpg"):
                os.killpg(self.child.pid, signal.SIGKILL)
        self.child.kill()
        self.child.wait()
        # Closing a pipe waits for the thread that is reading it, which a stray grandchild could keep there.
        for stream in (self.requests, self.replies, self.messages):
            in_background(stream.close)
