"""The client's report is a finished document, for every kind of result. The analyst's advice is on the other page."""

import html
import re
import shutil
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pytest
import shapely
from factories import fields, fill_in, on_map, squares, write_tiff, write_vector
from message_watch import ADVICE

import hsimap
from hsimap.app import downloads
from hsimap.core.notes import Note, caution, limit, note_details, note_from_details
from hsimap.report.class_rows import ClassAccuracy, ClassRow, class_rows
from hsimap.report.client_text import client_accuracy, client_limits, client_overall
from hsimap.report.ground_outlines import checked_outline, ground_lines
from hsimap.report.page import result_pages
from hsimap.results.result import backdrop_for, with_assessment

STORED = Path(__file__).parent / "stored"
STORED_RESULTS = [
    "releases/0.1.0/result",
    "releases/0.1.0/maps/scene",
    "releases/0.2.0/result",
    "releases/0.2.0/maps/scene",
    "releases/0.2.0/measured",
    "3/trained",
    "5/change",
    "5/plots",
]
CUBE, TRUTH = fields()
JARGON = re.compile(
    r"(?i)\b(novel|halo|strat(?:um|a|ified)|user's|producer's|kappa|nodata|CRS|label|held.out|cross.valid|baseline"
    r"|spectr|band\b|polygon|calibrat|interval|cube|raster|transition)"
)


def pages_of(result):
    return result_pages(result, backdrop_for(result))


def text_of(page):
    without_code = re.sub(r"(?s)<(script|style).*?</\1>", "", page)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", without_code)).split())


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Results by their kind. In the map that is checked in part, most of class 3 is really class 1."""
    folder = tmp_path_factory.mktemp("client")
    labels = squares(TRUTH)
    labels[17:20, 29:32] = 1  # its class is 2
    estimated = hsimap.classify(write_tiff(folder / "scene.tif", CUBE), labels)

    wrong = np.where(TRUTH == 1, 3, TRUTH).astype(np.uint8)
    wrong[:12, :12] = 1
    wrong[(TRUTH == 3) & (np.arange(36) % 3 > 0)[:, None]] = 2
    other_tools = hsimap.open_result(write_tiff(folder / "theirs.tif", wrong))
    top = write_tiff(folder / "top.tif", np.repeat(np.arange(36) < 24, 48).reshape(36, 48).astype(np.uint8))
    hsimap.sample(other_tools, 150, area=top).save(folder / "sample.gpkg")
    fill_in(folder / "sample.gpkg", "reference", lambda row, column: TRUTH[row, column])
    halves = [on_map(shapely.box(left, 0, left + 24, 36)) for left in (0, 24)]
    zones = write_vector(folder / "zones.gpkg", halves, name=["<West>", "East"])
    return {
        "estimated": estimated,
        "tested": hsimap.classify(CUBE, squares(TRUTH), "position", test=TRUTH),
        "another tool's": other_tools,
        "checked in part": with_assessment(
            other_tools, hsimap.assess(other_tools, folder / "sample.gpkg", zones=zones)
        ),
    }


@pytest.mark.parametrize("kind", ["estimated", "tested", "another tool's", "checked in part", *STORED_RESULTS])
def test_the_report_has_no_advice_no_option_and_no_unexplained_term(made, kind):
    result = made.get(kind) or hsimap.open_result(STORED / kind)
    pages = pages_of(result)
    text = text_of(pages["report.html"])
    words, _, explained = re.sub(r"\S+\.\w{3,4}\b", "a file", text).partition("Terms used above")
    unexplained = {term for term in JARGON.findall(words) if term.lower()[:5] not in explained.lower()}
    assert unexplained == set()
    assert ADVICE.search(text) is None
    assert re.search(r"--[a-z]|`|\w=|[Ll]ook at", text) is None
    assert re.search(r"\d\.\d{2,}%", text) is None
    review = text_of(pages["review.html"])
    for note in result.notes:
        assert " ".join(note.words_for("review").replace("`", "").split()) in review


def test_the_review_has_the_advice_and_the_labels_which_the_report_lacks(made):
    pages = pages_of(made["estimated"])
    (suspects,) = [note for note in made["estimated"].notes if note.level == "caution"]
    for part in suspects.finding, suspects.remedy, 'id="label-layer"', "<button data-row", 'class="chart"':
        assert part in pages["review.html"]
        assert part not in pages["report.html"]


def test_the_review_sets_commands_as_code(made):
    review = pages_of(made["estimated"])["review.html"]
    assert "<code>hsimap classify --sample</code>" in review
    assert "`" not in text_of(review)


def test_the_report_opens_with_the_measured_areas_the_checked_part_and_the_wrong_class(made):
    result = made["checked in part"]
    rows = {row.name: row for row in class_rows(result)}
    for name, row in rows.items():
        true_hectares = 0.09 * np.count_nonzero(TRUTH[:24] == int(name))
        assert row.area_interval[0] <= true_hectares <= row.area_interval[1]
    assert rows["3"].verdict == "Mostly wrong"
    assert rows["3"].really == "1"
    assert rows["1"].producers.is_under_half

    opening = text_of(pages_of(result)["report.html"].partition("<table")[0])
    assert f"class 1 (about {rows['1'].area:.0f} ha)" in opening
    assert "67% of the map" in opening
    assert "103.7 of 155.5 ha" in opening
    assert client_limits(result)[0] in opening
    assert "mostly wrong where it shows class 3" in client_limits(result)[0]


def test_strays_in_the_checked_part_give_no_verdict_on_a_lake_outside_it(tmp_path):
    mapped = np.where(np.arange(36) < 18, 1, 2).astype(np.uint8).repeat(48).reshape(36, 48)
    mapped[2, :12] = 2  # all wrong
    result = hsimap.open_result(write_tiff(tmp_path / "theirs.tif", mapped))
    top = write_tiff(tmp_path / "top.tif", np.repeat(np.arange(36) < 16, 48).reshape(36, 48).astype(np.uint8))
    hsimap.sample(result, 60, area=top).save(tmp_path / "sample.gpkg")
    fill_in(tmp_path / "sample.gpkg", "reference", lambda row, column: 1)
    result = with_assessment(result, hsimap.assess(result, tmp_path / "sample.gpkg"))
    verdicts = {row.name: row.verdict for row in class_rows(result)}
    assert verdicts == {"1": "Mostly right", "2": "Nearly all of it lies outside the check"}
    text = text_of(pages_of(result)["report.html"])
    assert "shows as class 2 lies outside the checked part" in text
    assert "mostly wrong" not in text
    assert "0% to 0%" not in text


def test_a_map_with_errors_is_never_called_100_percent_right(made):
    accuracy = replace(made["checked in part"].accuracy, overall=0.996, overall_interval=(0.966, 0.998))
    assert client_overall(accuracy) == ("99.6%", "96.6% to 99.8%")
    assert client_overall(replace(accuracy, overall=0.98)) == ("98%", "97% to 100%")


def test_uncorrected_areas_have_two_digits_and_an_estimate_is_called_one(made):
    result = made["estimated"]
    table = pages_of(result)["report.html"].partition('id="areas"')[2].partition("</table>")[0]
    largest_first = sorted((entry.mapped_ha for entry in result.classes), reverse=True)
    assert re.findall(r'map, ha">(.*?)<', table) == [f"{hectares:.0f}" for hectares in largest_first]
    assert "estimate" in client_accuracy(result)
    assert re.search(r"\d\.\d", client_accuracy(result)) is None


@pytest.mark.parametrize(
    ("users", "verdict"),
    [
        (ClassAccuracy(0.9, (0.8, 0.95), 40), "Mostly right"),
        (ClassAccuracy(0.6, (0.45, 0.75), 40), "Often wrong"),
        (ClassAccuracy(0.45, (0.3, 0.6), 40), "Probably mostly wrong"),
        (ClassAccuracy(0.0, (0.0, 0.4), 8), "Mostly wrong"),
        (ClassAccuracy(0.33, (0.01, 0.9), 3), "Too few checks to say"),
        (ClassAccuracy(), "Not checked"),
    ],
)
def test_a_verdict_says_no_more_than_the_checks_show(users, verdict):
    assert ClassRow(name="soil", mapped=5, users=users).verdict == verdict


def test_only_the_notes_that_limit_the_figures_reach_the_report_and_their_terms_are_explained(made):
    notes = [
        caution("A stratum is empty.", "Fill it in."),
        limit("Clouds are not masked."),
        Note("The bytes were swapped."),
        caution("A label is odd.", audience="analyst"),
    ]
    reopened = tuple(note_from_details(note_details(note, "python")) for note in notes)
    text = text_of(pages_of(replace(made["another tool's"], notes=reopened))["report.html"])
    assert [note.finding in text for note in notes] == [True, True, False, False]
    assert "Stratum" in text
    assert "Masked" in text


def test_an_edited_map_says_so(tmp_path):
    folder = shutil.copytree(STORED / "3" / "result", tmp_path / "result", copy_function=shutil.copyfile)
    result = hsimap.open_result(folder)
    write_tiff(folder / "map.tif", np.where(result.map == 2, 1, result.map).astype(np.uint8), result.grid.transform)
    text = text_of(pages_of(hsimap.open_result(folder))["report.html"])
    assert "edited" in text
    assert "not known" in text


def test_the_archive_for_the_client_leaves_the_review_out(made, monkeypatch):
    monkeypatch.setattr(downloads, "_EXPORTS", ())  # the printed map and the polygons take long
    result = made["checked in part"]
    names = ZipFile(BytesIO(downloads.download(result, "result.zip"))).namelist()
    assert [name for name in names if name.endswith(".html")] == ["report.html"]
    assert downloads.download(result, "review.html").decode() == pages_of(result)["review.html"]


def test_the_map_names_the_zones_as_text_and_outlines_the_checked_part(made):
    result = made["checked in part"]
    assert checked_outline(result).equals(shapely.box(0, 0, 48, 24))
    names = ElementTree.fromstring(ground_lines(result).svg).findall("{*}text")
    assert [(name.text, name.get("x")) for name in names] == [("<West>", "25.00%"), ("East", "75.00%")]
    assert ground_lines(made["estimated"]) is None
