"""Runs the linters, builds the manual's site and runs the tests, on any system."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CHECKS = (
    "ruff check .",
    "ruff format --check .",
    "mypy",
    "lint-imports",
    "mkdocs build --strict",
    "pytest -q -n 2",
)


def main() -> None:
    programs = Path(sysconfig.get_path("scripts"))  # Those of this Python's own environment.
    environment = {**os.environ, "PYTHONUTF8": "1"}
    for check in CHECKS:
        print(check, flush=True)
        program, *arguments = check.split()
        finished = subprocess.run([programs / program, *arguments], cwd=ROOT, env=environment)
        if finished.returncode:
            sys.exit(finished.returncode)


if __name__ == "__main__":
    main()
