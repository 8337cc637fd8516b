"""What results look like in a terminal and in a notebook."""

import itertools
import re

import gymnasium as gym

import gym_options as go
from gym_options.displays import SummaryTable, env_html


def test_a_table_aligns_numbers_and_leaves_labels_as_typed():
    table = SummaryTable("Stock", ["state", "value"], [("007", 0.123456), ("1e3", float("nan"))])
    assert repr(table).splitlines() == [
        "Stock",
        "state      value",
        "007       0.1235",
        "1e3            –",
    ]


def test_a_long_table_reads_only_the_rows_that_it_shows():
    table = SummaryTable("All", ["n"], zip(itertools.count()), n_rows=10**6)
    assert repr(table).endswith(" 19\n… and 999,980 more")


def test_a_users_text_stays_text_in_html():
    page = SummaryTable("<i>", ["<u>"], [("<script>&",)])._repr_html_()
    assert "&lt;i&gt;" in page and "&lt;u&gt;" in page and "&lt;script&gt;&amp;" in page
    assert "<script>" not in page


def cells_of(shown):
    rows = re.findall(r"<tr>(.*?)</tr>", shown._repr_html_(), re.DOTALL)
    return [[x.strip() for x in re.findall(r"<td.*?>(.*?)</td>", row)] for row in rows[1:]]


def test_an_option_shows_its_parts():
    hallway = go.hallway_options(gym.make("gym_options/FourRooms-v0"))[0]
    # The first room has 25 cells, and the option also starts in that room's other hallway.
    parts = dict(cells_of(hallway))
    assert (parts["initiation set"], parts["termination"]) == ("26 states", "all but 25 states")
    assert parts["subgoal"] == "1 state"
    assert dict(cells_of(go.Option(1, 0.25))) == {
        "policy": "always 1",
        "termination": "everywhere, with probability 0.25",
        "initiation set": "everywhere",
    }


def test_showing_an_option_runs_none_of_its_functions():
    def fail(observation):
        raise AssertionError

    inner = go.Option(fail, fail, fail, "<b>")
    assert set(dict(cells_of(inner)).values()) == {"a function"}
    assert dict(cells_of(go.timeout(inner, 3)))["runs"] == "&lt;b&gt;"


def test_a_wrapper_lists_its_actions_also_from_inside_other_wrappers():
    env = go.OptionWrapper(gym.make("CartPole-v1"), [go.macro([0, 1], name="rock")], gamma=0.5)
    assert cells_of(env)[1:] == [["1", "1", "primitive"], ["2", "rock", "option"]]
    assert env_html(gym.wrappers.Autoreset(env)) == env._repr_html_()
    assert env_html(gym.make("CartPole-v1")) is None
