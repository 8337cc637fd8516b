import dataclasses
import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from worlds import make

from gym_options import solve
from gym_options.envs.maps.reader import read_map, read_map_file

CLEAN = ["######", "#S.#.#", "#....#", "#.#.G#", "######"]
PUBLIC = Path(__file__).parents[2] / "shared" / "maps"


def same(one, other):
    pairs = zip(dataclasses.astuple(one), dataclasses.astuple(other), strict=True)
    return all(np.array_equal(a, b, equal_nan=True) for a, b in pairs)


def joined(separator, end="\n", rows=CLEAN):
    return end.join(separator.join(row) for row in rows) + end


SAVED = {
    "windows": "\ufeff" + joined("", "\r\n") + "\r\n",
    "old mac": joined("", "\r"),
    "lower case": joined("").lower(),
    "indented": "\n" + "".join(f"\t{row} \n" for row in CLEAN),
    "double spaced": joined("", "\n\n"),
    "titled": "My first map\n" + joined(""),
    "short title": "Level 1\n\n" + joined(""),
    "comment title": "# Level two\n" + joined(""),
    "size line": "5,6\n" + joined("").replace("#", "X"),
    "spaces for floor": joined("").replace("#", "w").replace(".", " "),
    "simple_rl": joined("").translate(str.maketrans("#.SG", "w-ag")),
    "simpleenvs": "// a comment\n" + joined(" "),
    "commas": joined(","),
    "commas and spaces": joined(", "),
    "quoted": joined('","', '"\n"').join('""')[:-2],
    "tabs with blanks": joined("\t").replace(".", ""),
    "sheet": "Week 3;;;;;;\n;;;;;;\n"
    + "".join(f";{';'.join(row)}\n" for row in CLEAN).replace(".", "")
    + ";;;;;;\n",
    "fenced": "```text\n" + joined("") + "```\n",
    "excel hint": "sep=;\n" + joined(";"),
    "title as wide as the map, set apart": "My map\n\n" + joined(""),
    "title of symbols, set apart": "Halls\n\n" + joined(""),
    "title and size": "Fig. 3, room #2\n5 x 6\n" + joined(""),
    "file name and source": "maze.txt\nRooms (Sutton et al., 1999)\n" + joined(""),
    "title in a cell": "Week 3,,,,,\n" + joined(","),
    "size in a sheet": "5,6,,,,\n" + joined(","),
    "first row after the quotes": joined("", "\n      "),
    "indented, with spaces for floor": "".join(f"  {x}  \n" for x in CLEAN).replace(".", " "),
    "comments after rows": joined("", "  // a row\n"),
    "bars around": "".join(f"| {' | '.join(row)} |\n" for row in CLEAN),
    "pandas": ",0,1,2,3,4,5\n" + "".join(f"{i},{','.join(x)}\n" for i, x in enumerate(CLEAN)),
    "pandas, printed": "   0  1  2  3  4  5\n"
    + "".join(f"{i}  {'  '.join(row)}\n" for i, row in enumerate(CLEAN)),
    "pandas, named index": "row,1,2,3,4,5,6\n"
    + "".join(f"{i},{','.join(row)}\n" for i, row in enumerate(CLEAN, 1)),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_map_as_people_save_it_reads_like_the_clean_one(text, tmp_path):
    (tmp_path / "map").write_bytes(text.encode())
    assert same(read_map_file(tmp_path / "map"), read_map(CLEAN))


def test_the_clean_map():
    layout = read_map(CLEAN)
    assert layout.walls.sum() == 20 and layout.starts[1, 1] and layout.goals[3, 4]
    assert same(read_map(np.array([list(row) for row in CLEAN])), layout)


def test_other_formats():
    lake = read_map(["SFFH", "FHSG"])
    assert lake.holes.sum() == lake.starts.sum() == 2 and not lake.walls.any()
    ground = read_map("type octile\nheight 2\nwidth 4\nmap\n.GS@\nOTW.\n")
    assert ground.walls.tolist() == [[0, 0, 0, 1], [1, 1, 1, 0]] and not ground.goals.any()
    assert read_map("# -50 .\nS 1 0.5").rewards[[0, 1, 1], [1, 1, 2]].tolist() == [-50, 1, 0.5]
    assert read_map("S;-0,5\n.;G").rewards[0, 1] == -0.5


@pytest.mark.parametrize(
    "layout",
    [
        [[0, 1, 0], [0, 0, 1]],
        np.array([[0, 1, 0], [0, 0, 1]], bool),
        "010\n001",
        "0,1,0\n0,0,1",
        "0.0 1.0 0.0\n0.0 0.0 1.0",
    ],
)
def test_occupancy(layout):
    assert read_map(layout).walls.tolist() == [[0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    "layout",
    [["S..", "   ", "..G"], "S\t\t\n\t\t\n\t\tG", ["S  ", "   ", "  G"], "S,,\n,,\n,,G"],
)
def test_blank_rows_inside_a_map_are_floor(layout):
    assert same(read_map(layout), read_map(["S..", "...", "..G"]))


def test_rewards_in_an_occupancy_map():
    assert read_map("S,0,~\n1,1,0", {"~": -5}).walls.sum() == 2
    assert read_map("S,0,5\n1,1,0", {1: "wall"}).walls.sum() == 2
    assert read_map("S,0,0\n0,0,+1").rewards[1, 2] == 1


def test_the_legend_can_be_extended():
    layout = read_map(["S~$", "T.E"], {"~": -1, "$": ("goal", 5), "t": "wall", "E": "hole"})
    assert layout.rewards[0, 1:].tolist() == [-1, 5] and layout.goals[0, 2] and layout.walls[1, 0]
    assert read_map([[0, 2]], {2: "goal"}).goals[0, 1]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("####\n#S.#\n#.#\n####", "line 3, column 4: the row has 3 cells"),
        ("#k##\n#S.#\n####", "line 1, column 2: 'k'"),
        ("#qq###\n#S...#\n######", "line 1, column 2: 'q'"),
        ("Title\n\n  ###\n  #?#\n  ###", "line 4, column 4"),
        ("S . .\n. oops G", "line 2, column 2: 'oops'"),
        ("NaN,1,0\n0,0,1\n1,0,0", "line 1, column 1: 'NaN'"),
        ("# oops #\n# S #\n# . #", "line 1, column 2: 'oops'"),
        ("#oops##\n#S..#\n#####", "line 1"),
        ("ooooG\n.....\nS....", "line 1, column 1"),
        (["TTTTT", "S...", "...G"], "line 1"),
        ("start,,\n,#,\n.,,G", "line 1, column 1"),
        ("S,0,0\n1,1,0\n5,0,G", "wall or a reward"),
        pytest.param(".\n" * 200_000, "100,000 lines", id="too many lines"),
        ("Sooo\n....\n...G", "line 1, column 2: 'o'.*legend=.*format='title'"),
        ("Door..\nS.....\n.....G", "line 1, column 1: 'D'"),
        ("Door..\nS....\n....G", "line 1, column 6: the row has 6 cells"),
        ("SFFQF\nFHFH\nFFFG", "line 1, column 5: the row has 5 cells"),
        ("Maze\nS...\n...G", "line 1, column 1: 'M'.*format='title'"),
        ("S,oops,G\n.,.,.,.\n.,.,.,.", "line 1, column 4"),
        ("a,b,c\nS,.,G\n.,.,.", "line 1, column 2: 'b'.*format='header'"),
        ("S,1,000\n.,.,G", "line 1, column 3: '000'"),
        ("S.\t.\n...G\n....", "line 1, column 3"),
        ("S\n\n  G", "line 2"),
        ("WGWGWGWG\nWG>>KYWG\nWGWGWGWG", "line 2, column 3: 'KY'"),
        ("////\nS..G\n////", "line 1, column 1: '/'"),
        (7, "layout must be text"),
        ("map.txt", "layout_file"),
        ("3,3\n...\n...", "header states 3"),
        ("", "no rows"),
        ("##\n##", "no floor"),
        ([[0, 1], [0]], "row 2"),
        ([[0, 7]], r"layout\[0, 1\] is 7"),
        ("type octile\nheight 99999\nwidth 99999\nmap\n.", "limit"),
        (np.zeros((3000, 3000), bool), "limit"),
    ],
)
def test_bad_maps(layout, message):
    with pytest.raises(ValueError, match=message):
        make("GridWorld", layout=layout)


PANDAS_BODY = ["S.#.", "..#.", "...G"]
TWO_READINGS = [
    (
        "0,1,2,3\n" + joined(",", rows=PANDAS_BODY),
        {"header": PANDAS_BODY, "plain": [list("0123"), *map(list, PANDAS_BODY)]},
    ),
    (
        "1 2\nS .\n. G\n. .",
        {"header": ["S.", ".G", ".."], "plain": list(map(list, ["12", "S.", ".G", ".."]))},
    ),
    (",0,1\n5,S,.", {"header index": ["S."], "plain": [list(".01"), list("5S.")]}),
    ("0.0,1.0\nS,.", {"header": ["S."], "plain": [list("01"), list("S.")]}),
    ("0,S,.\n1,.,G", {"index": ["S.", ".G"], "plain": [list("0S."), list("1.G")]}),
    ("5,S,.\n7,.,G", {"index": ["S.", ".G"], "plain": [list("5S."), list("7.G")]}),
    ("S|.\n-|-\n.|G", {"markdown": ["S.", ".G"], "plain": ["S.", "..", ".G"]}),
    ("SAG\n\n...\n...", {"title": ["...", "..."], "plain": ["SSG", "...", "..."]}),
    ("Hall\nS...\n...G", {"title": ["S...", "...G"], "plain": ["HSHH", "S...", "...G"]}),
    ("WALL\nS.#.\n...G", {"title": ["S.#.", "...G"], "plain": ["#SHH", "S.#.", "...G"]}),
    ("Wall\n....\n...G", {"title": ["....", "...G"], "plain": ["#SHH", "....", "...G"]}),
    ("2,2\nS,.\n.,G", {"title": ["S.", ".G"], "plain": list(map(list, ["22", "S.", ".G"]))}),
    ("S\t1,000\n.\tG", {"decimal-point": ["S 1000", ". G"], "decimal-comma": ["S 1", ". G"]}),
    ("S;2.500\n.;G", {"decimal-point": ["S 2.5", ". G"], "decimal-comma": ["S 2500", ". G"]}),
    ("S # G\nH H H", {"spaced": ["S#G", "HHH"], "characters": ["S.#.G", "H.H.H"]}),
    ("WGWGWG\nWGGGWG", {"minigrid": ["###", "#G#"], "characters": ["#G#G#G", "#GGG#G"]}),
    ("S,,\n,G,", {"untrimmed": ["S..", ".G."], "trimmed": ["S.", ".G"]}),
    (",,\nS,,G", {"untrimmed": ["...", "S.G"], "trimmed": ["S.G"]}),
    ("S,.\n,\n.,G", {"untrimmed": ["S.", "..", ".G"], "trimmed": ["S.", ".G"]}),
    (" S#\n  G", {"untrimmed": [".S#", "..G"], "trimmed": ["S#", ".G"]}),
    ("S...\n...G\n    ", {"untrimmed": ["S...", "...G", "...."], "trimmed": ["S...", "...G"]}),
]


@pytest.mark.parametrize(("text", "readings"), TWO_READINGS)
def test_two_readings_are_refused_and_format_gives_either(text, readings):
    with pytest.raises(ValueError, match=r"line \d+: .* could be ") as error:
        read_map(text)
    for word, expected in readings.items():
        assert f"format={word!r}" in str(error.value)
        assert same(read_map(text, format=word), read_map(expected))


def test_the_header_of_pandas_is_no_row_of_rewards(tmp_path):
    (tmp_path / "map.csv").write_text("0,1,2,3\n" + joined(",", rows=PANDAS_BODY))
    env = make("GridWorld", layout_file=tmp_path / "map.csv", format="header")
    assert solve(env).start_value == pytest.approx(0.99**4)
    named = "y,a,b\n0,S,.\n1,.,G"
    with pytest.raises(ValueError, match="format='index'"):
        read_map(named, format="header")
    assert same(read_map(named, format="header,index"), read_map(["S.", ".G"]))


@pytest.mark.parametrize("format", ["csv", "spaced characters", ["header"]])
def test_bad_formats(format):
    with pytest.raises(ValueError, match="format"):
        read_map("S.G", format=format)


def test_a_first_row_of_the_users_symbols_is_a_row():
    assert read_map("Sooo\n....\n...G", {"o": -1}).rewards[0, 1:].tolist() == [-1] * 3
    assert read_map("S//\n..G", {"/": "wall"}).walls[0].tolist() == [0, 1, 1]
    assert read_map("S||\n.|G", {"|": "wall"}).walls.sum() == 3


def test_only_the_whole_header_of_moving_ai_makes_goals_floor():
    assert read_map("height 2\nwidth 3\nS..\n..G").goals[1, 2]


@pytest.mark.parametrize(
    ("cell", "reward"),
    [
        ("0,500", 0.5),
        ("2 500", 2500),
        ("1,5", 1.5),
        ("1,000.5", 1000.5),
        ("1.000,5", 1000.5),
        ("−2.500", -2.5),
    ],
)
def test_a_number_with_one_reading(cell, reward):
    assert read_map(f"S\t{cell}\n.\tG").rewards[0, 1] == reward


@pytest.mark.parametrize(
    "layout",
    [
        "2,1,3\n0,1,0\n0,0,0",
        "213\n010\n000",
        "2.0 1.0 3.0\n0.0 1.0 0.0\n0.0 0.0 0.0",
        "2e+00,1e+00,3e+00\n0e+00,1e+00,0e+00\n0e+00,0e+00,0e+00",
        [[2, 1, 3], [0, 1, 0], [0, 0, 0]],
    ],
)
def test_a_legend_of_codes_keeps_the_walls(layout):
    env = make("GridWorld", layout=layout, legend={0: "floor", 2: "start", 3: "goal"}, gamma=0.9)
    assert env.unwrapped.nS == 7 and solve(env).start_value == pytest.approx(0.9**5)


@pytest.mark.parametrize("layout", ["0,0,1\n0,1,1", [[0, 0, 1], [0, 1, 1]]])
@pytest.mark.parametrize("legend", [{0: "wall"}, {1: "floor"}])
def test_half_of_an_inverted_legend_is_refused(layout, legend):
    with pytest.raises(ValueError, match="legend="):
        read_map(layout, legend)
    assert read_map(layout, {0: "wall", 1: "floor"}).walls.tolist() == [[1, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize("legend", [None, {"WG": "wall", ">>": "start", "GG": "goal"}])
def test_minigrid_has_two_characters_to_a_cell(legend):
    rows = ["WGWGWGWGWG", "WG>>  GGWG", "WGWGWGWGWG"]
    for layout in (rows, "\n".join("   " + row for row in rows)):
        grid = read_map(layout, legend)
        assert same(
            dataclasses.replace(grid, start_heading=0), read_map(["#####", "#S.G#", "#####"])
        )


def test_a_legend_of_pairs():
    layout = read_map("[]  []\n:)..<3", {"[]": "wall", ":)": "start", "<3": "goal"})
    assert same(layout, read_map(["#.#", "S.G"]))


@pytest.mark.parametrize("seed", range(3))
def test_a_plan_for_minigrids_print_wins_in_minigrid(seed):
    real = gym.make("minigrid:MiniGrid-LavaCrossingS9N2-v0")
    real.reset(seed=seed)
    real.unwrapped.agent_dir = seed
    env = make("GridWorld", layout=real.unwrapped.pprint_grid(), moves="turn")
    plan, state, ended = solve(env), env.reset()[0], False
    while not ended:
        action = plan.predict(state)[0]
        state, _, ended, _, _ = env.step(action)
        reward = real.step(action)[1]
        assert env.unwrapped.cell_of(state) == tuple(real.unwrapped.agent_pos)[::-1]
    assert reward > 0


def test_random_maps_in_any_form_are_read_right_or_refused():
    chance, n_read = random.Random(0), 0
    for _ in range(2000):
        height, width = chance.randint(2, 5), chance.randint(2, 6)
        rows = ["".join(chance.choices("....##SGH", k=width)) for _ in range(height)]
        if not set("".join(rows)) & set("SGH"):
            continue  # It may be all wall, with a margin.
        separator = chance.choice(["", " ", ",", ";", "\t", ", "])
        blank = ".#" if separator == " " else " #" if separator == "" else ["", "#"]
        floor, wall = chance.choice([".#", "01", "FX", "-w", blank])
        lines = [separator.join({".": floor, "#": wall}.get(x, x) for x in row) for row in rows]
        title = chance.choice(["", "", "My maze\n", "Level 1\n\n", "Hall\n", f"{height},{width}\n"])
        try:
            layout = read_map(title + "\n".join(lines) + chance.choice(["", "\n", "\n\n"]))
        except ValueError:
            continue
        n_read += 1
        assert same(layout, read_map(np.array(list(map(list, rows))))), (title, lines)
    assert n_read > 1400


def test_a_file_that_is_not_utf_8_names_the_line(tmp_path):
    (tmp_path / "map").write_bytes(b"S.\n\xff.")
    with pytest.raises(ValueError, match="line 2 is not UTF-8"):
        read_map_file(tmp_path / "map")


def test_fuzzed_maps_load_or_get_our_own_error():
    chance, loaded = random.Random(0), 0
    for _ in range(3000):
        content = bytearray(chance.choice(list(SAVED.values())).encode())
        for _ in range(chance.randint(1, 4)):
            start = chance.randrange(len(content) + 1)
            junk = bytes(chance.choices(b'#.SGH \t\n\r,;|"01-9e/x\0\xff', k=chance.randint(0, 3)))
            content[start : start + chance.choice([0, 1, 1, 9, 99])] = junk
        try:
            loaded += read_map(content.decode(errors="replace")).walls.ndim == 2
        except ValueError as error:
            assert "line " in str(error) or "no rows" in str(error), bytes(content)
    assert loaded > 100


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public maps are not part of the project")
def test_public_maps():
    sizes = {
        x.name: make("GridWorld", layout_file=x).unwrapped.nS for x in PUBLIC.glob("*.[mt][ax][pt]")
    }
    assert sizes["maze512-32-9.map"] == 253_792 and sizes["simpleenvs_xu_four_rooms.txt"] == 104
    for path in PUBLIC.glob("untidy/same-*"):
        assert same(read_map_file(path), read_map_file(PUBLIC / "untidy/clean.txt"))
    for path in PUBLIC.glob("untidy/bad-*"):
        with pytest.raises(ValueError, match=r"line \d+, column \d+"):
            read_map_file(path)


@pytest.mark.parametrize("rule", ["|--|--|--|", "| --- | :-: | --- |"])
def test_the_rule_of_a_markdown_table_is_no_row(rule):
    assert make("GridWorld", layout=f"|S|.|#|\n{rule}\n|.|.|G|").unwrapped.shape == (2, 3)
    assert make("GridWorld", layout="|S|-|#|\n|-|-|-|\n|-|-|G|").unwrapped.shape == (3, 3)
