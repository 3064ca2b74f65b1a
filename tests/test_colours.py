"""The colours of classes: conventional, distinct for every reader, and the user's wherever one is stated."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from factories import NORTH_UP, UTM, fields, write_field_polygons, write_tiff
from samples import vector_style

import hsimap
from hsimap.core.colours import choose_colours, new_colour
from hsimap.core.covers import cover_of
from hsimap.core.grid import Grid
from hsimap.core.labels import make_legend
from hsimap.core.merging import Merge
from hsimap.io import fieldwork
from hsimap.io.given_colours import coloured_merge, parse_colours, with_given_colours
from hsimap.io.maps.class_map import open_class_map
from hsimap.workflows.change_detection.transitions import change_map

VALUES, TRUTH = fields()
CUBE = hsimap.open_cube(VALUES, transform=NORTH_UP, crs=UTM)
COVERS = ["water", "forest", "grass", "crop", "bare soil", "urban", "road", "snow", "wetland", "shrub", "sand", "rock"]
POTSDAM = ["Impervious", "Low vegetation", "Roof", "Soil", "Tree", "Water"]
WOODS = ["Coniferous forest", "Deciduous forest", "Mixed forest", "Lake", "River", "Meadow", "Pasture", "Quarry"]

# The simulation of Viénot, Brettel and Mollon (1999), and CIELAB. hsimap chooses with neither.
VISIONS = [
    np.eye(3),
    np.array([[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]]),
    np.array([[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]]),
]
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def rgb_of(colour):
    return np.array(list(bytes.fromhex(colour[1:])))


def cielab(colour, vision):
    linear = (rgb_of(colour) / 255) ** 2.2
    x, y, z = np.cbrt(TO_XYZ @ (vision @ linear).clip(0, 1) / TO_XYZ.sum(axis=1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def least_distance(colours):
    """The ΔE of the two most similar colours, for the worst of the three visions. About 2 is just noticeable."""
    seen = [[cielab(colour, vision) for colour in colours] for vision in VISIONS]
    return min(np.linalg.norm(one - other) for labs in seen for one, other in combinations(labs, 2))


def is_blue(colour):
    red, green, blue = rgb_of(colour)
    return blue > green + 10 and green > red + 10


def is_green(colour):
    red, green, blue = rgb_of(colour)
    return green > max(red, blue)


def one_at_a_time(names):
    colours = []
    for name in names:
        colours.append(new_colour(name, colours))
    return colours


def colours_of(legend):
    return {entry.name: entry.colour for entry in legend}


def legend_of(*names):
    return make_legend(range(1, len(names) + 1), names)


@pytest.fixture
def polygons(tmp_path):
    return write_field_polygons(tmp_path / "fields.gpkg", TRUTH, ("maize", "water", "wheat"))


@pytest.mark.parametrize(
    ("cover", "names"),
    [
        ("water", "WATER|Lakes|Water bodies|open_water|Waterbody|water_2|Water (deep)|Shallow-water|Rivers and lakes"),
        ("forest", "deciduous_forest|Trees|ConiferousForest|Woods|Forêt|Forest with ponds|forest1"),
        ("grass", "Low vegetation|Grasses|Non-forest vegetation|sea grass|Meadows"),
        ("crop", "Crops|Non-irrigated arable land|Tree crops"),
        ("soil", "Bare Soil|bare_ground|BareSoil"),
        ("urban", "Built-up|Buildings|Roofs|Buildings-Grass-Trees-Drives"),
        ("road", "Forest road|Impervious surfaces"),
        ("snow", "Snow/Ice|Sea ice"),
        ("wetland", "Wetlands|Salt marshes|Herbaceous wetland"),
        (None, "Watermelon|water melon|non-forest|Nonforest|not_water|No water|Ice-free|Rice|River bank|Dry lake|3|"),
    ],
)
def test_covers_are_recognised_as_users_write_them(cover, names):
    assert {name: cover_of(name) for name in names.split("|")} == dict.fromkeys(names.split("|"), cover)


@pytest.mark.parametrize("choose", [choose_colours, one_at_a_time])
@pytest.mark.parametrize(
    ("names", "distance"),
    [(POTSDAM, 12), (WOODS, 9), (COVERS, 9), ("abcdefgh", 10), ([*"abcdef", *POTSDAM], 8), ("abcdefghijklmnop", 9)],
)
def test_colour_blind_readers_can_tell_the_classes_apart(choose, names, distance):
    assert least_distance(choose(names)) > distance


@pytest.mark.parametrize("choose", [choose_colours, one_at_a_time])
def test_several_classes_of_a_cover_get_shades_of_its_colour(choose):
    colours = choose(WOODS)
    assert list(map(is_blue, colours)) == [name in ("Lake", "River") for name in WOODS]
    assert all(map(is_green, colours[:3]))


@pytest.mark.parametrize("choose", [choose_colours, one_at_a_time])
def test_only_water_is_blue_however_many_classes_come_before_it(choose):
    colours = choose([*map(str, range(40)), *reversed(COVERS)])
    assert [index for index, colour in enumerate(colours) if is_blue(colour)] == [len(colours) - 1]


def test_the_most_classes_that_a_map_holds_have_a_colour_each():
    assert len(set(choose_colours(["water"] * 55 + ["x"] * 200))) == 255


def test_classes_that_a_style_names_get_the_colours_of_those_names():
    colours = colours_of(hsimap.open_labels("indian-pines", "indian-pines").legend)
    assert colours["Woods"] == new_colour("forest", [])
    assert least_distance(list(colours.values())) > 6


def test_a_further_file_adds_its_class_and_any_colour_that_it_states(tmp_path):
    first = write_field_polygons(tmp_path / "first.gpkg", TRUTH, ("a", "b", "b"))
    further = hsimap.open_labels(write_field_polygons(tmp_path / "more.gpkg", TRUTH, ("a", "b", "lake")), CUBE, "crop")
    further = replace(further, legend=with_given_colours(further.legend, "a=#123456"))
    colours = colours_of(hsimap.join_labels([hsimap.open_labels(first, CUBE, "crop"), further]).legend)
    assert colours["a"] == "#123456"
    assert is_blue(colours["lake"])


@pytest.mark.parametrize("colour", ["#008080", "008080", " Teal", "0, 128, 128", (0, 128, 128), "rgb(0,128,128)"])
def test_a_colour_may_be_written_in_several_ways(colour):
    assert parse_colours({"a": colour}) == {"a": "#008080"}


@pytest.mark.parametrize("colour", ["10 20 30", np.array([10, 20, 30], np.uint8)])
def test_three_numbers_are_never_read_as_hexadecimal(colour):
    assert parse_colours({"a": colour}) == {"a": "#0a141e"}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("watr=blue", "watr.*'water'"),
        ("water=blu", "'blu'"),
        ("water=#1f78b480", "#1f78b480"),
        ("water=0,0,300", "0,0,300"),
        ({"water": None}, "None"),
        ("#1f78b4", '"#1f78b4"'),
        ("water=blue,trees=green", "by itself"),
        ("oak=red", "'oak'.*'trees'"),
    ],
)
def test_an_unknown_class_or_colour_is_named(given, cause):
    with pytest.raises(hsimap.InputError, match=cause):
        coloured_merge(Merge.of(legend_of("beech", "oak", "water"), "oak,beech=trees"), given)


def test_a_merged_class_gets_the_colour_of_its_own_cover():
    merge = Merge.of(legend_of("1", "2", "lake", "quarry", "rye"), ["1,2=water", "lake,quarry=other"])
    colours = colours_of(coloured_merge(merge, None).legend)
    assert [name for name, colour in colours.items() if is_blue(colour)] == ["water"]
    assert least_distance(list(colours.values())) > 10


def test_a_merged_class_keeps_a_stated_colour_and_a_stored_one():
    stated = Merge.of(with_given_colours(legend_of("a", "b", "c"), "a=#ff0000"), "a,b=water")
    assert coloured_merge(stated, None).legend[0].colour == "#ff0000"
    assert coloured_merge(stated, None, stored=stated).legend[0].colour == "#ff0000"


def test_a_default_colour_gives_way_only_to_a_stated_one_that_looks_like_it():
    legend = legend_of("a", "b", "c")
    coloured = coloured_merge(Merge.of(legend, None), {"c": legend[0].colour}).legend
    assert [entry.colour for entry in coloured[1:]] == [legend[1].colour, legend[0].colour]
    assert least_distance([entry.colour for entry in coloured]) > 10


def test_the_users_colours_overrule_a_style_and_reach_every_file(run, tmp_path, polygons):
    write_tiff(tmp_path / "scene.tif", VALUES)
    polygons.with_suffix(".qml").write_text(vector_style("crop", {"maize": "maize", "wheat": "wheat"}))
    classify = "classify", "scene.tif", "fields.gpkg", "--field", "crop", "--method", "position", "--out", "first"
    status, _, error = run(*classify, "--colour", "rye=red")
    assert status == 2
    assert "--colour names 'rye'" in error

    assert run(*classify, "--colour", "Wheat=gold")[0] == 0
    wanted = {"maize": "#0a1400", "water": new_colour("water", []), "wheat": "#ffd700"}
    assert colours_of(open_class_map(tmp_path / "first/map.tif").legend) == wanted
    assert colours_of(hsimap.open_model("first").legend) == wanted

    # Even a colour that looks like another leaves the model's other colours as they are.
    assert run("predict", "first", "scene.tif", "--colour", "maize=#1f78b4", "--out", "again")[0] == 0
    assert colours_of(hsimap.open_result("again").legend) == wanted | {"maize": "#1f78b4"}


def test_the_demos_classes_can_be_told_apart():
    assert least_distance([entry.colour for entry in fieldwork.LEGEND]) > 12


def test_on_a_map_of_change_only_new_water_is_a_strong_blue():
    legend = legend_of("forest", "soil", "urban", "water")
    pairs = 1 + np.arange(16).reshape(4, 4)
    classes = change_map(pairs, Grid(4, 4), legend, 4, 40).legend
    assert {entry.name for entry in classes if is_blue(entry.colour)} == {
        "water",
        *(f"{name} to water" for name in ("forest", "soil", "urban")),
    }
    assert least_distance([entry.colour for entry in classes]) > 5


def test_change_takes_colours_for_classes_and_transitions(polygons):
    later = VALUES + np.random.default_rng(1).normal(0, 0.05, VALUES.shape)
    later[:4, :4] = VALUES[:4, 12:16]
    later = hsimap.open_cube(later, transform=NORTH_UP, crs=UTM)
    given = {"wheat": "#ffff00", "Maize to water": "#000001", "water to wheat": "#000002"}
    result = hsimap.change(CUBE, later, polygons, "forest", field="crop", colours=given)
    assert colours_of(result.legend)["wheat"] == "#ffff00"
    assert colours_of(result.legend)["maize to water"] == "#000001"
    assert colours_of(result.change.legend)["wheat"] == "#ffff00"
    with pytest.raises(hsimap.InputError, match="maize to rye"):
        hsimap.change(CUBE, later, polygons, field="crop", colours="maize to rye=red")
