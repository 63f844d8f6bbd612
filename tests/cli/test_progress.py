"""Long work gets a progress bar, on a terminal only."""

import io
import sys
from itertools import count
from types import SimpleNamespace

import pytest

from migrate.cli import terminal
from tests.support.builders import parametrize_cases


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


@parametrize_cases(
    "stream, step_seconds, has_bar",
    {
        "long work on a terminal": (FakeTerminal, 60, True),
        "short work on a terminal": (FakeTerminal, 0, False),
        "long work in a pipe": (io.StringIO, 60, False),
    },
)
def test_the_progress_bar(stream, step_seconds, has_bar):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TERM", "xterm")
        patch.setattr(sys, "stderr", errors := stream())
        patch.setattr(terminal, "time", SimpleNamespace(monotonic=count(0, step_seconds).__next__))
        with terminal.show_progress("Converting", lambda: 4) as advance:
            advance(1)
            advance(2)
    output = errors.getvalue()
    assert ("Converting" in output and "75%" in output) if has_bar else output == ""
