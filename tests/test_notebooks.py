"""The notebooks run in a real kernel, as they are shipped and with their exercises solved."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"


def with_solutions(cells):
    """The cells, and then each exercise's solution with the cell that checks it."""
    solved = list(cells)
    for position, cell in enumerate(cells):
        if "exercise" in cell.metadata.get("tags", ()):
            check, answer = cells[position + 1 : position + 3]
            solution = re.search(r"```python\n(.*?)```", answer.source, re.DOTALL)[1]
            solved += map(nbformat.v4.new_code_cell, (solution, check.source))
    return solved


@pytest.mark.parametrize(
    ("name", "n_exercises", "n_plots", "n_tables", "n_films"),
    [("1_values", 2, 2, 1, 0), ("2_options", 1, 5, 2, 1), ("3_deep_options", 0, 2, 3, 1)],
)
def test_a_notebook_runs(name, n_exercises, n_plots, n_tables, n_films, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "clear the outputs"
    notebook.cells = with_solutions(notebook.cells)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    shown = [output.get("data", {}) for output in outputs]
    pages = [data.get("text/html", "") for data in shown]
    assert printed.count("Not written yet") == printed.count("Right.") == n_exercises
    assert "Warning" not in printed
    assert sum("image/png" in data for data in shown) == n_plots
    assert sum("<table" in page for page in pages) == n_tables
    assert sum("image/gif" in page for page in pages) == n_films
