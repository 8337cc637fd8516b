import dataclasses
import random
from pathlib import Path

import numpy as np
import pytest
from worlds import make

from gym_options.envs.grid.reader import read_map, read_map_file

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
    ["S\t.\t.\n\t\t\n.\t.\tG", "S\t\t\n\t\t\n\t\tG", ["S  ", "   ", "  G"], "S,,\n,,\n,,G"],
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


def test_fuzzed_maps_load_or_get_our_own_error(tmp_path):
    chance, loaded = random.Random(0), 0
    for _ in range(3000):
        content = bytearray(chance.choice(list(SAVED.values())).encode())
        for _ in range(chance.randint(1, 4)):
            start = chance.randrange(len(content) + 1)
            junk = bytes(chance.choices(b'#.SGH \t\n\r,;|"01-9e/x\0\xff', k=chance.randint(0, 3)))
            content[start : start + chance.choice([0, 1, 1, 9, 99])] = junk
        (tmp_path / "map").write_bytes(content)
        try:
            loaded += read_map_file(tmp_path / "map").walls.ndim == 2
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
