"""Settles each choice: by a flag, by a clear favourite, or by asking."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from monitor.core.errors import UserError
from monitor.core.names import folded, suggest

# Takes a question, its choices (none for a number) and a default.
Ask = Callable[[str, Sequence[str], str | None], str]

ANY_FIT = 0.1  # below the fewest points that a heuristic gives
_CLEAR_LEAD = 0.95  # one point, less a margin for fits that are fractions
_MOST_CHOICES_LISTED = 30


@dataclass
class Interview:
    """The user's flags and answers, and what was assumed without them."""

    flags: Mapping[str, Any]
    ask: Ask | None  # None when nobody is there to answer
    assumptions: list[str] = field(default_factory=list)

    def choose(self, flag: str, question: str, fits: Mapping[str, float]) -> str:
        if chosen := self.prefer(flag, question, fits):
            return chosen
        return self.answer(flag, question, list(fits))

    def prefer(
        self, flag: str, question: str, fits: Mapping[str, float], least: float = ANY_FIT
    ) -> str | None:
        """Like `choose`, but None where nothing fits at `least`."""
        if given := self.flags.get(flag):
            return existing(flag, given, list(fits))
        ranked = [name for name in best_first(fits) if fits[name] >= least]
        if not ranked:
            return None
        rivals = [name for name in ranked if fits[ranked[0]] - fits[name] < _CLEAR_LEAD]
        if len(rivals) > 1:
            return self.answer(flag, question, rivals)
        return ranked[0]

    def answer(self, flag: str, question: str, choices: Sequence[str] = ()) -> str:
        if self.ask:
            return self.ask(question, choices, None)
        listed = f": {', '.join(map(repr, choices[:_MOST_CHOICES_LISTED]))}" if choices else ""
        raise UserError(f"{question} Say with --{flag.replace('_', '-')}{listed}")

    def assume(self, flag: str, question: str, default: str) -> str:
        if self.ask:
            return self.ask(question, (), default)
        self.assumptions.append(f"{question} {default} is assumed; set `{flag}` if that is wrong.")
        return default


def best_first(fits: Mapping[str, float]) -> list[str]:
    return sorted(fits, key=lambda name: -fits[name])


def existing(flag: str, given: str, names: Sequence[str]) -> str:
    for name in sorted(names, key=lambda name: name != given):
        if folded(name) == folded(given):
            return name
    raise UserError(f"--{flag.replace('_', '-')}: there is no {given!r}; {suggest(given, names)}")
