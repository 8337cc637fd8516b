"""The result of `check_options`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

_EXAMPLES = 5


class OptionCheck(NamedTuple):
    """Means are over the states where it can start or, if sampled, over its runs."""

    action: int
    name: str
    #: How many reachable states it can start in, or how many sampled runs it had.
    starts: int
    #: The chance of stopping at its subgoal. NaN if it has no subgoal.
    success: float
    duration: float
    problems: tuple[str, ...]


@dataclass(frozen=True)
class OptionReport:
    is_exact: bool
    options: tuple[OptionCheck, ...]
    #: The reachable states, or sampled observations, where no option can start.
    uncovered: list[Any]

    @property
    def ok(self) -> bool:
        """Whether no option has a problem. Uncovered states are none, as primitives serve there."""
        return not any(check.problems for check in self.options)

    def __repr__(self) -> str:
        width = max([len("option"), *(len(check.name) for check in self.options)])
        counted = "states" if self.is_exact else "runs"
        lines = [
            f"{len(self.options)} options, "
            + ("from the exact model" if self.is_exact else "sampled"),
            f"action  {'option':<{width}}  {counted:>7}  success  duration  problems",
        ]
        for x in self.options:
            numbers = f"{x.starts:>7}  {x.success:>7.1%}  {x.duration:>8.1f}".replace(
                "nan%", "   –"
            )
            row = f"{x.action:>6}  {x.name:<{width}}  {numbers.replace('nan', '  –')}  "
            lines.append((row + "; ".join(x.problems)).rstrip())
        if self.uncovered:
            examples = ", ".join(map(str, self.uncovered[:_EXAMPLES]))
            more = ", …" * (len(self.uncovered) > _EXAMPLES)
            lines.append(f"No option can start in {len(self.uncovered)} states: {examples}{more}")
        return "\n".join(lines)
