"""Make the table of docs/learned-options.md. Each finished run is kept, so the script resumes."""

import argparse
import importlib
import json
import time
import warnings
from pathlib import Path
from statistics import median

import torch
from learned_options.rows import COLUMNS

MODULES = (
    "four_rooms_rows",
    "goal_rows",
    "minigrid_rows",
    "critic_rows",
)


def all_rows():
    modules = [importlib.import_module(f"learned_options.{name}") for name in MODULES]
    return [row for module in modules for row in module.ROWS]


def stored_runs(path, row, column):
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    runs = map(json.loads, lines)
    return {run["seed"]: run for run in runs if (run["row"], run["column"]) == (row.key, column)}


def complete(path, row, column, most_seeds):
    """Run the seeds of one cell that the file lacks."""
    method = row.methods[column]
    if isinstance(method, str):
        return
    for seed in range(min(row.seeds, most_seeds or row.seeds)):
        if seed in stored_runs(path, row, column):
            continue
        start = time.process_time()
        result = method(seed)
        seconds = round(time.process_time() - start, 1)
        run = {"row": row.key, "column": column, "seed": seed, "seconds": seconds}
        line = json.dumps(run | result._asdict())
        print(line, flush=True)
        with path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")


def thousands(steps):
    return f"{steps / 1e6:.1f}M" if steps >= 999_500 else f"{steps / 1e3:.0f}k"


def summary(runs):
    """How many seeds reached the target and in how many steps, and where the others ended."""
    if not runs:
        return "not run"
    steps = sorted(run["steps"] for run in runs if run["reached"])
    missed = [run for run in runs if not run["reached"]]
    parts = []
    if steps:
        ends = dict.fromkeys(map(thousands, (steps[0], steps[-1])))
        parts.append(" to ".join(ends))
    if missed:
        score = median(run["score"] for run in missed)
        parts.append(f"{score:.0%} at {thousands(median(run['steps'] for run in missed))}")
    if pretraining := median(run["pretraining"] for run in runs):
        parts.append(f"{thousands(pretraining)} of it pre-training")
    return f"{len(steps)} of {len(runs)}: {'; '.join(parts)}"


def table(path, rows):
    lines = [["Task", *COLUMNS], ["---"] * (1 + len(COLUMNS))]
    for row in rows:
        cells = [row.title]
        for column in COLUMNS:
            method = row.methods[column]
            runs = list(stored_runs(path, row, column).values())
            cells.append(method if isinstance(method, str) else summary(runs))
        lines.append(cells)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def main():
    rows = all_rows()
    keys = [row.key for row in rows]
    numbers = range(len(COLUMNS))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="*", choices=keys, default=keys, help="which to run")
    parser.add_argument("--columns", nargs="*", type=int, choices=numbers, default=numbers)
    parser.add_argument("--seeds", type=int, help="at most this many for each cell")
    parser.add_argument("--file", type=Path, default=Path("results/learned_options.jsonl"))
    arguments = parser.parse_args()
    arguments.file.parent.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "after .* steps some options")  # The table shows that.
    for key in arguments.rows:
        for number in arguments.columns:
            complete(arguments.file, rows[keys.index(key)], COLUMNS[number], arguments.seeds)
    print(table(arguments.file, rows))


if __name__ == "__main__":
    main()
