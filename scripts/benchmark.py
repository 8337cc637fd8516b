"""Time gym_options beside its peers, and print Markdown tables.

The peers come with `make benchmark`. Each section runs in a process of its own.
"""

import argparse
import compileall
import importlib
import importlib.util
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

from benchmarks import page

QUIET = {
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    "TQDM_DISABLE": "1",
    "MPLBACKEND": "agg",
    "SDL_VIDEODRIVER": "dummy",
}


def run_section(section, variables):
    """Print the section's table as it comes. Returns its lines, or None if it failed."""
    lines = page.header(section)
    print(f"\n## {section}\n", *lines, sep="\n", flush=True)
    command = [sys.executable, __file__, "--inside", section]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, encoding="utf-8") as run:
        for line in run.stdout:
            print(line, end="", flush=True)
            if line.startswith("| "):
                lines.append(line.rstrip())
    return None if run.returncode else lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(page.SECTIONS)}")
    parser.add_argument("--map", help="a large map file, in place of a generated one")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/benchmarks.md")
    parser.add_argument("--once", action="store_true", help="only check that each row runs")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(page.SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    if arguments.once and arguments.write:
        parser.error("the times of --once include compiling, so they are not fit for --write")
    if arguments.inside:
        warnings.simplefilter("ignore")
        for row in importlib.import_module(f"benchmarks.{arguments.sections[0]}").rows():
            print(page.line_of(row), flush=True)
        return

    # As pip does when it installs a package. Otherwise first calls may time Python's compiler.
    compileall.compile_dir(Path(importlib.util.find_spec("gym_options").origin).parent, quiet=1)
    variables = {
        **os.environ,
        **QUIET,
        "PYTHONIOENCODING": "utf-8",
        "BENCHMARK_MAP": arguments.map or "",
        "BENCHMARK_ONCE": "1" if arguments.once else "",
    }
    failed = []
    for section in arguments.sections or page.SECTIONS:
        began = time.perf_counter()
        lines = run_section(section, variables)
        print(f"{section} took {time.perf_counter() - began:.0f} s", file=sys.stderr)
        if lines is None:
            failed.append(section)
        elif arguments.write:
            page.write(section, lines)
    if failed:
        sys.exit(f"these sections failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
