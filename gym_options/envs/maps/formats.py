"""The words of `format=`, which settle what a map's text leaves open."""

from __future__ import annotations

from gym_options.validation import check_choice

Format = frozenset[str]

#: The ways to cut a line that has no separator.
CUTS = ("characters", "pairs", "minigrid", "spaced")
#: A format has at most one word from each group.
_GROUPS = (
    CUTS,
    ("title",),
    ("header",),
    ("index",),
    ("markdown",),
    ("plain",),
    ("trimmed", "untrimmed"),
    ("decimal-point", "decimal-comma"),
)


def read_format(given: str | None) -> Format:
    if not isinstance(given, (str, type(None))):
        raise ValueError(f"format must be a string such as 'header index', not {given!r}")
    words = frozenset((given or "").replace(",", " ").split())
    for word in sorted(words):
        check_choice("a word of format", word, [known for group in _GROUPS for known in group])
    for group in _GROUPS:
        if len(words.intersection(group)) > 1:
            raise ValueError(f"format can have only one of {', '.join(group)}, not {given!r}")
    return words


def two_readings(line: int, subject: str, readings: dict[str, str]) -> ValueError:
    """The error for text that can be read in two ways, each under the word that chooses it."""
    choices = " or ".join(f"{reading} (format={word!r})" for word, reading in readings.items())
    return ValueError(f"line {line}: {subject} could be {choices}")
