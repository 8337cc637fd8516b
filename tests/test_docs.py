import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import gym_options
import gym_options.sb3

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks_of(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.filterwarnings("ignore:there is no display", "ignore:FigureCanvasAgg")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks_of(page)], ids=lambda page: page.name
)
def test_every_code_block_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks_of(page):
        exec(compile(block, page.name, "exec"), names)
    plt.close("all")
    assert "env" in names


def test_links_lead_somewhere_and_every_public_name_is_taught():
    texts = {page: page.read_text(encoding="utf-8") for page in PAGES}
    for page, text in texts.items():
        for target in re.findall(r"\]\(([^)#]+)", text):
            assert (page.parent / target).exists(), (page, target)
    words = set(re.findall(r"\w+", " ".join(texts.values())))
    assert set(gym_options.__all__) | set(gym_options.sb3.__all__) <= words


def test_the_reference_lists_every_public_name_once():
    pages = (ROOT / "docs/reference").glob("*.md")
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    modules = gym_options, gym_options.sb3
    public = [f"{module.__name__}.{name}" for module in modules for name in module.__all__]
    assert sorted(re.findall(r"^::: (\S+)", text, re.MULTILINE)) == sorted(public)


@pytest.mark.parametrize(
    ("script", "least"),
    [
        ("sb3", 0.95 * 0.7494),
        ("tic_tac_toe", 0.97),
        ("single_file", 0.95 * 0.7494),
    ],
)
def test_the_quick_training_scripts(script, least, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(ROOT / f"scripts/train_{script}.py"))["score"] >= least


def test_the_1999_experiments(tmp_path, monkeypatch):
    import reproduce_1999

    monkeypatch.setattr(reproduce_1999, "RUNS", 3)
    monkeypatch.setattr("sys.argv", ["reproduce_1999.py", str(tmp_path)])
    reproduce_1999.main()
    plt.close("all")
    table = (tmp_path / "table.md").read_text(encoding="utf-8")
    assert (
        "210 steps, and 122 with interruption" in table and len(list(tmp_path.glob("*.png"))) == 6
    )
