import re

import pytest
from PIL import Image
from worlds import IDS

from gym_options.cli import main


def test_list_names_every_id(capsys):
    assert main(["list"]) == 0
    assert sorted(line.split()[0] for line in capsys.readouterr().out.splitlines()) == IDS


def test_solve_prints_and_draws_a_map(capsys, tmp_path):
    (tmp_path / "map.txt").write_text("S.G\n")
    assert (
        main(
            [
                "solve",
                str(tmp_path / "map.txt"),
                "--gamma",
                "0.5",
                "--save",
                str(tmp_path / "plan.png"),
            ]
        )
        == 0
    )
    printed = capsys.readouterr().out
    assert "0.500 1.000     G" in printed and "→ → G" in printed
    assert Image.open(tmp_path / "plan.png").width > 500


@pytest.mark.parametrize(
    ("command", "value"),
    [
        ("fourrooms --gamma 0.9 --set goal=7,9 --hallways", "0.0931"),
        ("gym_options/TicTacToe-v0", "0.994792"),
        ("FrozenLake-v1 --gamma 0.99", "0.5420"),
        ("FrozenLake-v1 --gamma 0.5 --set is_slippery=false", "0.03125"),
        ("FourRooms --set slip=1/3", "0.7494"),
        ("TaxiOptions", "6.3274"),
        ("Taxi --landmarks", "6.3274"),
        ("CliffWalking", "-12.2478"),
    ],
)
def test_solve_ids(command, value, capsys):
    assert main(["solve", *command.split()]) == 0
    assert f"start value {value}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "steps"),
    [
        ("Office --set task=coffee", 15),
        ("Office --set task=mail", 29),
        ("Office --set task=both --landmarks", 29),
        ("OfficeOptions --set task=patrol", 30),
        ("Hanoi --set discs=5", 31),
        ("CliffWalking", 13),
    ],
)
def test_solve_counts_the_steps_of_a_certain_route(command, steps, capsys):
    assert main(["solve", *command.split()]) == 0
    assert f"the plan takes {steps} steps" in capsys.readouterr().out


def test_solve_names_the_actions(capsys):
    assert main(["solve", "Hanoi", "--set", "discs=1"]) == main(["solve", "Taxi"]) == 0
    printed = capsys.readouterr().out
    assert "takes 1 step: left to right" in printed and "P: pick up" in printed
    assert re.search(r"policy, passenger at red, destination green\nP ←.*\n↑ ", printed)


def solved(capsys, tmp_path, rows, *arguments):
    (tmp_path / "map.txt").write_text(rows)
    assert main(["solve", str(tmp_path / "map.txt"), *arguments]) == 0
    return capsys.readouterr().out


def test_solve_prints_a_grid_for_each_holding(capsys, tmp_path):
    legend = "--legend k=key,red --legend D=door,red --legend c=item,2 --gamma 0.5"
    printed = solved(capsys, tmp_path, "kSDcG", *legend.split())
    assert "start value 0.312500" in printed and "5 steps: left, right ×4" in printed
    assert "policy, holding nothing\nk ← D c G" in printed
    assert "policy, holding red key\n→ → → c G" in printed


def test_solve_shows_an_agent_with_a_heading_facing_up(capsys, tmp_path):
    printed = solved(capsys, tmp_path, "S.G", "--gamma", "0.5", "--set", "moves=turn")
    assert "values, facing up\n0.250 0.500     G" in printed and "↻ ↻ G" in printed


def test_solve_gives_no_route_where_chance_decides(capsys, tmp_path):
    assert "takes" not in solved(capsys, tmp_path, "S.G", "--set", "slip=0.1")
    assert "takes" not in solved(capsys, tmp_path, "S.GS")


def test_solve_remarks_on_a_map_that_pays_nothing(capsys, tmp_path):
    assert "no goal and no reward" in solved(capsys, tmp_path, "S..")
    assert "pays no reward" in solved(capsys, tmp_path, "S.G", "--set", "goal_reward=0")
    assert "reward" not in solved(capsys, tmp_path, "S . 5")
    assert "reward" not in solved(capsys, tmp_path, "S..", "--set", "goal=0,2")


def test_solve_shows_the_cells_that_lose_for_ever(capsys, tmp_path):
    settings = "--gamma", "1", "--set", "step_reward=-1", "--save", str(tmp_path / "plan.png")
    printed = solved(capsys, tmp_path, "S.G#.", *settings)
    assert "0.000 1.000     G     #  -inf" in printed and "→ → G # -" in printed
    assert "-inf: from there" in printed


def test_solve_takes_a_world_from_a_python_file(capsys, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.py").write_text(
        "from gym_options import FiniteMDP, FiniteMDPEnv\n"
        "def shop(price=1):\n"
        "    rules = {'full': {'sell': [(1, 'empty', price)]}}\n"
        "    return FiniteMDPEnv(FiniteMDP.from_rules('full', rules, terminal='empty'))\n"
        "env = shop()\n"
    )
    assert main(["solve", "shop.py"]) == main(["solve", "shop.py:shop", "--set", "price=7"]) == 0
    assert re.findall(r"0 +full +(\d) +sell", capsys.readouterr().out) == ["1", "7"]
    for mistake in ("shop.py:shap", "shop.py --set price=7", "shop.py:shop --set prize=7"):
        assert main(["solve", *mistake.split()]) == 2
    assert main(["play", "shop.py"]) == 2 and "give it draw=" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command",
    [
        "",
        "dance",
        "solve",
        "solve FourRoom",
        "solve FourRooms --gamma 2",
        "solve FourRooms --set slop=1",
        "solve FourRooms --set slip",
        "solve CartPole-v1 --gamma 1",
        "solve Blackjack",
        "solve Hanoi --landmarks",
        "solve FourRooms --legend k",
        "solve missing.py",
        "solve TicTacToe --hallways",
        "solve FourRooms --save no/such/folder.png",
        "solve FourRooms --save plan.doc",
        "play FourRooms",
        "play Pendulum",
        "play FourRooms --against agent.npz",
        "play TicTacToe --against missing.npz",
        "play Pinball",
        "play Pinball --set layout=medium",
        "solve Pinball",
        "demo --gif demo.txt",
        "demo --seed -1",
    ],
)
def test_a_mistake_gets_one_line(command, capsys):
    try:
        status = main(command.split())
    except SystemExit as stop:
        status = stop.code
    assert status == 2 and len(capsys.readouterr().err.splitlines()) == 1


def test_the_demo_nears_the_optimum_and_writes_a_gif(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    assert float(re.search(r"0\.7494: (.*)%", capsys.readouterr().out)[1]) >= 95
    assert Image.open("demo.gif").n_frames > 40


def test_solve_saves_its_picture_though_the_reader_leaves_early(tmp_path, monkeypatch):
    def closed_pipe(*_):
        raise BrokenPipeError

    monkeypatch.setattr("gym_options.cli.solve.print_grids", closed_pipe)
    monkeypatch.setattr("os.dup2", lambda *_: None)  # It would silence pytest's own output.
    assert main(["solve", "FourByThree", "--save", str(tmp_path / "plan.png")]) == 0
    assert (tmp_path / "plan.png").exists()
