"""Run a parsed command: show its progress, print its result, and turn failures into exit statuses."""

import io
import os
import sys
import time
from argparse import Namespace
from contextlib import redirect_stdout
from typing import Any

from lungrisk import progress
from lungrisk.errors import Cancelled, explain
from lungrisk.files import to_json

SOME_ROWS_FAILED = 1
REFUSED = 2
CANCELLED = 130


def run(arguments: Namespace) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A Windows pipe cannot hold every character.
    listener = _PanelProgress(arguments.cancel_file) if arguments.cancel_file else _TerminalProgress()
    try:
        # A library's stray print must not end up in the result.
        with progress.listening(listener), redirect_stdout(sys.stderr):
            try:
                outcome = arguments.handler(arguments)
            finally:
                listener.close()
    except (Cancelled, KeyboardInterrupt):
        print("Cancelled.", file=sys.stderr)
        return CANCELLED
    except Exception as error:
        message = explain(error)
        if message is None:
            raise
        print(f"lungrisk: {message}", file=sys.stderr)
        if arguments.json:
            print(to_json({"error": message}))
        return REFUSED
    if outcome.data or outcome.text:  # Of several training processes, only the first has a result.
        print(to_json(outcome.data) if arguments.json else outcome.text)
    return SOME_ROWS_FAILED if outcome.some_rows_failed else 0


class _TerminalProgress:
    """One line that is rewritten on a terminal, and a line every few seconds in a log."""

    def __init__(self) -> None:
        self._in_place = sys.stderr.isatty()
        self._next_time = time.monotonic() + 0.5
        self._width = 0

    def __call__(self, event: dict[str, Any]) -> None:
        if time.monotonic() < self._next_time:
            return
        self._next_time = time.monotonic() + (0.1 if self._in_place else 5)
        line = event["message"] + (f" ({event['done'] / event['total']:.0%})" if event["total"] else "")
        if self._in_place:
            print(f"\r{line:<{self._width}}", end="", file=sys.stderr, flush=True)
            self._width = len(line)
        else:
            print(line, file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._width:
            print(f"\r{'':<{self._width}}\r", end="", file=sys.stderr, flush=True)


class _PanelProgress:
    """JSON lines for `lungrisk.workstation.job`. The first names this process, which a launcher may hide."""

    def __init__(self, cancel_file: str) -> None:
        self._cancel_file = cancel_file
        self({"pid": os.getpid()})

    def __call__(self, event: dict[str, Any]) -> None:
        if os.path.exists(self._cancel_file):
            raise Cancelled
        try:
            print(to_json({"progress": event}), file=sys.stderr, flush=True)
        except OSError as error:  # Slicer has gone.
            raise Cancelled from error

    def close(self) -> None:
        pass
