"""Telling the reader how far a long call has come, even if it prints nothing."""

import sys
import time
from collections.abc import Callable
from types import CodeType

_facts: dict[str, str] = {}
_report: Callable[[str], None] = print
_runs, _reported_at = 0, 0.0


def begin(report: Callable[[str], None]) -> None:
    """Start a call, and watch for its tests and its runs of a net."""
    global _report, _runs
    _report, _runs = report, 0
    _facts.clear()
    if sys.version_info >= (3, 12) and not sys.monitoring.get_tool(sys.monitoring.PROFILER_ID):
        tool, starts = sys.monitoring.PROFILER_ID, sys.monitoring.events.PY_START
        sys.monitoring.use_tool_id(tool, __name__)
        sys.monitoring.register_callback(
            tool, starts, lambda code, _: _note_start(code) or sys.monitoring.DISABLE
        )
        sys.monitoring.set_events(tool, starts)


def note(**facts: str) -> None:
    """Show some facts, each in place of the last one of its name."""
    _facts.update(facts)
    _report(", ".join(filter(None, _facts.values())))


def _note_start(code: CodeType) -> bool:
    """Note that a function starts, and say whether to go on watching it."""
    global _runs, _reported_at
    if code.co_name.startswith("test_"):
        _runs = 0
        note(test=f"testing that {code.co_name[5:].replace('_', ' ')}", runs="")
    elif code.co_name == "RunNet":
        _runs += 1
        if _runs > 1 and time.monotonic() > _reported_at + 0.5:
            _reported_at = time.monotonic()
            note(runs=f"{_runs:,} runs of a net")
    else:
        return False
    return True
