"""`gym-options play` with scripted inputs. test_windows.py plays it in a real window."""

from pathlib import Path

import pytest
from worlds import IDS, make

from gym_options import save, self_play, solve
from gym_options.cli import main, menu, play, screen
from gym_options.rendering.window import Input


@pytest.fixture
def played(monkeypatch, capsys):
    """Runs the command on keys and clicks. Gives the results that it printed and the last menu."""

    def run(command, *inputs):
        waiting = [Input(x) if isinstance(x, str) else Input("", x) for x in (*inputs, "escape")]
        menus = []
        with_menu = menu.with_menu

        def keep_menu(frame, entries, n_rows):
            menus.append({x.name: x.key for x in entries if x.is_available})
            return with_menu(frame, entries, n_rows)

        with monkeypatch.context() as patch:
            patch.setattr(play, "has_display", lambda: True)
            patch.setattr(screen.Window, "show", lambda *_: None)
            patch.setattr(screen.Window, "next_input", lambda _: waiting.pop(0))
            patch.setattr(menu, "with_menu", keep_menu)
            assert main(["play", *command.split(), "--seed", "0"]) == 0
        return capsys.readouterr().out.splitlines()[1:], menus[-1]

    return run


@pytest.mark.parametrize("name", [x for x in IDS if "Pinball" not in x and "Options" not in x])
def test_every_world_takes_turns(played, name):
    assert played(name, "down", "1", "r")[1]


@pytest.mark.parametrize(
    ("command", "keys", "result"),
    [
        ("Hanoi --set discs=2", "1 2 4", "finished"),
        ("Office", "5 7", "finished"),
        ("OfficeOptions --set task=patrol", "1 2 3 4", "finished"),
        ("FrozenLake --set is_slippery=false", "down right", "finished"),
        ("Blackjack", "1", "finished"),
        ("TicTacToeOptions --set opponent=minimax", "p", "a draw"),
        ("FourRooms --set max_episode_steps=2", "1", "out of time"),
    ],
)
def test_keys_fire_actions_and_options(played, command, keys, result):
    assert played(command, *keys.split()) == ([result], {})


@pytest.mark.parametrize("name", ["Taxi", "TaxiOptions"])
def test_taxi_offers_named_actions_and_its_landmarks(played, name):
    _, at_red = played(name, "1")
    assert at_red == {
        **{"south": "down", "east": "right"},
        **{"to green": "2", "to yellow": "3", "to blue": "4"},
    }


def test_things_in_a_map_get_options_that_a_click_fires(played, tmp_path):
    (tmp_path / "map.txt").write_text("kSD..G")
    command = f"{tmp_path / 'map.txt'} --legend k=key,red --legend D=door,red"
    on_the_key, second_row = (40, 90), (500, 80)
    assert "to red door" not in played(command)[1]
    assert "to red door" in played(command, on_the_key)[1]
    assert played(command, on_the_key, *[second_row] * 5)[0] == ["goal"]


def test_a_long_menu_numbers_the_options_that_can_start(played):
    _, offered = played("Rooms --set rooms=16")
    assert list(offered.values())[4:] == ["1", "2"]


def test_playing_against_a_saved_agent(played, tmp_path):
    with_options = make("TicTacToeOptions", player="o", opponent="minimax", error_rate=0.5)
    for agent, env in [
        (self_play("TicTacToe", steps=50_000, seed=0), "TicTacToe"),
        (solve(with_options), with_options),
    ]:
        save(tmp_path / "agent.npz", agent, env)
        # The agent takes the centre, blocks the top row, and wins on the diagonal.
        assert played(f"TicTacToe --against {tmp_path / 'agent.npz'}", *"129")[0] == ["you lose"]


def test_playing_against_a_saved_model(played, capsys):
    saved = Path(__file__).parent / "saved"
    results, _ = played(f"TicTacToe --against {saved / 'v1-a2c.zip'}", *"123456789")
    assert results in (["you win"], ["a draw"], ["you lose"])
    for other in ("v1-dqn-car.zip", "v1-plan.npz", "v1-predictions.json"):
        assert main(["play", "TicTacToe", "--against", str(saved / other)]) == 2
