"""The result of `check_options`."""

from __future__ import annotations

import html
import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from gym_options.displays import MAX_ROWS, SummaryTable, counted

#: How many of the uncovered states a report prints.
SHOWN_STATES = 5
#: The problem of an option that behaves as an earlier one does. That one's number follows.
REPEATS = "repeats action"
# More members of one family than this share a row.
_MAX_LISTED_MEMBERS = 8
# An observation that takes more characters than this, such as an image, is not printed.
_MAX_LABEL_LENGTH = 60


class OptionCheck(NamedTuple):
    """What `check_options` found out about one option.

    Means are over the states where the option can start or, if it was sampled, over its runs.

    Attributes:
        action, name: the option's, in the wrapper.
        starts: how many reachable states it can start in, or how many sampled runs it had.
        success: the chance of stopping at its subgoal. NaN if it has no subgoal.
        duration: the mean number of primitive steps.
        problems: a phrase for each fault.

    Examples:
        >>> from gym_options import check_options
        >>> check = check_options("gym_options/TaxiOptions-v0").options[0]
        >>> check.action, check.name, check.success, check.problems
        (6, 'to red', 1.0, ())
    """

    action: int
    name: str
    starts: int
    success: float
    duration: float
    problems: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class OptionReport:
    """What `check_options` returns. It prints as a short table.

    A family of more than 8 options takes one row. Of more than 20 rows, those with problems are
    printed first. The attributes hold everything.

    Attributes:
        is_exact: whether the figures come from a model, and not from samples.
        options: an `OptionCheck` for each option.
        uncovered: the reachable states, or the sampled observations, where no option can start.
            Sampled observations are kept up to 32 MB.
        uncovered_labels: how the table shows the first few of those, such as by their cells.
        n_uncovered: how many there are in all.
        families: for each option, the name of its family or None.

    Examples:
        >>> from gym_options import check_options
        >>> report = check_options("gym_options/FourRoomsOptions-v0")
        >>> report.ok, report.is_exact, len(report.options), report.uncovered
        (True, True, 8, [])
    """

    is_exact: bool
    options: tuple[OptionCheck, ...]
    uncovered: list[Any] = field(default_factory=list)
    uncovered_labels: tuple[Hashable, ...] = ()
    n_uncovered: int = 0
    families: tuple[str | None, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether no option has a problem. Uncovered states are none, as primitives serve there."""
        return not any(check.problems for check in self.options)

    def __repr__(self) -> str:
        return f"{self._table()!r}\n{self._coverage()}".rstrip()

    def _repr_html_(self) -> str:
        return f"{self._table()._repr_html_()}<pre>{html.escape(self._coverage())}</pre>"

    def _table(self) -> SummaryTable:
        shown: list[OptionCheck] = []
        pairs = zip(self.families, self.options, strict=True)
        for family, group in groupby(pairs, key=lambda pair: pair[0]):
            members = [check for _, check in group]
            if family is None or len(members) <= _MAX_LISTED_MEMBERS:
                shown += members
            else:
                shown.append(_pooled(family, members))
        if len(shown) > MAX_ROWS:
            shown.sort(key=lambda check: not check.problems)
        source = "from the exact model" if self.is_exact else "sampled"
        starts = "states" if self.is_exact else "runs"
        return SummaryTable(
            f"{counted(len(self.options), 'option')}, {source}",
            ("action", "option", starts, "success", "duration", "problems"),
            [(*check[:-1], "; ".join(check.problems)) for check in shown],
        )

    def _coverage(self) -> str:
        if not self.n_uncovered:
            return ""
        line = f"No option can start in {counted(self.n_uncovered, 'state')}"
        with np.printoptions(precision=3, suppress=True):
            examples = [" ".join(str(label).split()) for label in self.uncovered_labels]
        if max(map(len, examples)) > _MAX_LABEL_LENGTH:
            return line
        if self.n_uncovered > len(examples):
            examples.append("…")
        return f"{line}: {', '.join(examples)}"


def _pooled(family: str, members: Sequence[OptionCheck]) -> OptionCheck:
    """One row for the members of a family, with means over the starts of them all."""
    started = [check for check in members if check.starts]
    starts = sum(check.starts for check in started)
    success = duration = math.nan
    if started:
        success = sum(check.success * check.starts for check in started) / starts
        duration = sum(check.duration * check.starts for check in started) / starts
    counts = Counter(
        "repeats another" if problem.startswith(REPEATS) else problem
        for check in members
        for problem in check.problems
    )
    problems = tuple(f"{problem} ({count:,})" for problem, count in counts.items())
    name = f"{family} ({len(members):,} options)"
    return OptionCheck(members[0].action, name, starts, success, duration, problems)
