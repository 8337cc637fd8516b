"""Writes each table into docs/benchmarks.md, between ``<!-- name -->`` and ``<!-- end -->``."""

import os
import platform
import re
import textwrap
from importlib.metadata import version
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs" / "benchmarks.md"
SECTIONS = (
    *("envs", "wrapper", "vector", "batching", "pinball", "planning", "learning", "discovery"),
    *("agents", "tools", "scaling"),
)
COLUMNS = ("Path", "Ours", "Peer or baseline", "Its time", "Speed-up", "Target")
SCALING_COLUMNS = ("Call", "States", "Time", "Memory", "Time at 10×", "Memory at 10×")
#: The rows that lead the page: a title, and then the path and the peer in a section's table.
HEADLINES = (
    ("One step of Four Rooms", "`step`, Four Rooms", "FrozenLake8x8"),
    ("One step of Pinball", "`step`, easy Pinball", "pynball-rl"),
    ("The wrapper's cost of an 8-step macro", "8-step macro, one of 8", "smdpfier's macro"),
    (
        "A primitive step in 4,096 envs with options, on a CPU",
        "primitive step, 4,096 × FourRoomsOptions",
        "gymnax",
    ),
    (
        "A primitive step in 64 MountainCars with neural options",
        "primitive step, 64 MountainCars with 4 neural options",
        "`SyncVectorEnv`",
    ),
    ("`solve`, a million states", "`solve`, rooms, 1,000,000 states", "QuantEcon mpi"),
    ("`evaluate`, 10,000 states", "`evaluate`, rooms, 10,000 states", "QuantEcon"),
    (
        "A step of SMDP Q-learning, in an env with a model",
        "`smdp_q_learning`",
        "simpleoptions, SMDP updates",
    ),
    (
        "A step of SMDP Q-learning, in an env with no model",
        "`smdp_q_learning` with no model",
        "simpleoptions, SMDP updates",
    ),
    (
        "Finding 8 betweenness options in 1,000 states",
        "`betweenness_options`, 8, 1,000 states",
        "simpleoptions",
    ),
    (
        "A decision of PPO in 1,024 Four Rooms with options",
        "`PPO`, a decision, Four Rooms with options, 1,024 envs, batches of 8,192",
        "stock SB3",
    ),
    (
        "A decision of PPO in 8 CartPoles",
        "`PPO`, a decision, CartPole, 8 envs, batches of 64",
        "stock SB3",
    ),
)
PACKAGES = (
    *("numpy", "scipy", "numba", "gymnasium", "torch", "stable-baselines3", "pettingzoo"),
    *("open-spiel", "smdpfier", "jax", "gymnax", "pgx", "quantecon", "simpleoptions", "pynball-rl"),
)


def line_of(cells):
    return f"| {' | '.join(cells)} |"


def heading_of(columns):
    return [line_of(columns), line_of(["---"] * len(columns))]


def header(section):
    return heading_of(SCALING_COLUMNS if section == "scaling" else COLUMNS)


def write(section, lines):
    text = _replaced(PAGE.read_text(encoding="utf-8"), section, lines)
    text = _replaced(text, "headlines", _headlines(text))
    text = _replaced(text, "machine", _machine())
    PAGE.write_text(text, encoding="utf-8")


def _replaced(text, name, lines):
    before, marker, rest = text.partition(f"<!-- {name} -->\n")
    if not marker:
        raise ValueError(f"{PAGE} has no place for the table {name!r}")
    return before + marker + "\n" + "\n".join(lines) + "\n\n" + rest[rest.index("<!-- end -->") :]


def _headlines(text):
    tables = [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("| ")]
    rows = {(row[0], row[2]): row for row in tables if len(row) == len(COLUMNS)}
    lines = heading_of(("What", "Ours", "Peer", "Its time", "Speed-up"))
    for title, path, peer in HEADLINES:
        if (path, peer) in rows:  # Its section may not have been written yet.
            lines.append(line_of([title, *rows[path, peer][1:5]]))
    return lines


def _machine():
    details = Path("/proc/cpuinfo")
    named = details.exists() and re.search(r"model name\s*: (.*)", details.read_text())
    processor = named[1] if named else platform.processor()
    packages = ", ".join(f"{name} {version(name).partition('+')[0]}" for name in PACKAGES)
    sentence = (
        f"The figures are from {os.cpu_count()} cores ({processor}), under {platform.system()} "
        f"and Python {platform.python_version()}, with {packages}."
    )
    return textwrap.wrap(sentence, 120, break_on_hyphens=False)
