"""Tells you whether a deployed model still meets its policy, while its true labels arrive late.

Each function does what the command of its name does, and returns pandas frames.
"""

from monitor.core.errors import UserError as Error
from ontarget._commands import (
    audit,
    backtest,
    check,
    compare,
    compliance,
    evaluate,
    rows,
    thresholds,
)
from ontarget._frames import Frames
from ontarget._results import (
    BacktestResult,
    CheckResult,
    CompareResult,
    ComplianceResult,
    ThresholdsResult,
)

__all__ = [
    "BacktestResult",
    "CheckResult",
    "CompareResult",
    "ComplianceResult",
    "Error",
    "Frames",
    "ThresholdsResult",
    "audit",
    "backtest",
    "check",
    "compare",
    "compliance",
    "evaluate",
    "rows",
    "thresholds",
]
