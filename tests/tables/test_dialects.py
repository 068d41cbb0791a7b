"""Every row and cell of a text file is accounted for, or the file is refused at the line."""

import json

import numpy as np
import pytest

from kentroid import cluster_table


def test_apostrophes_are_text(blobs, save):
    blobs["town"] = ["'s-Hertogenbosch", *["Delft"] * 49, "Cantu'", *["Delft"] * 149]
    result = cluster_table(save(blobs.to_csv(index=False)), 2)
    assert [town for (town,) in result.cells(range(200), ["town"])] == blobs["town"].tolist()


def test_apostrophes_quote_when_told(save):
    source = save("town,a,b\n'Ely, UK',1.5,2\n'Ayr, UK',2.5,7\nRye,3.5,1\nBath,4.5,9\nYork,0.5,3\n")
    with pytest.raises(ValueError, match=r"line 2 .* 4 cells .* quote="):
        cluster_table(source, 2)
    assert cluster_table(source, 2, quote="'").cells([0]) == [["Ely, UK", "1.5", "2"]]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_two_stray_quotes_swallow_no_rows(blobs, save, separator):
    notes = ["fine"] * 200
    notes[10], notes[60] = '"big', 'screen 15"'
    lines = [separator.join(map(str, row)) for row in [["a", "b", "note"], *zip(blobs.a, blobs.b, notes, strict=True)]]
    source = save("\n".join(lines))
    if separator == "\t":
        assert [note for (note,) in cluster_table(source, 2).cells(range(200), ["note"])] == notes
    else:
        with pytest.raises(ValueError, match=r"line 12 .* quote"):
            cluster_table(source, 2)
        assert len(cluster_table(source, 2, quote="none").labels) == 200


@pytest.mark.parametrize(
    ("cell", "text"), [(r'"a \"b\", c"', 'a "b", c'), (r'"C:\dir\"', "C:\\dir\\"), ('5" x', '5" x')]
)
def test_a_quote_is_read_as_its_writer_meant(shop, save, cell, text):
    shop[30][0] = cell
    assert cluster_table(save("\n".join(map(",".join, shop))), 3).cells([29])[0][0] == text


@pytest.mark.parametrize(
    ("separator", "inner"), [("\t", ";"), ("\t", ","), (",", ";"), (";", ","), (",", "|"), (" ", ";")]
)
@pytest.mark.parametrize("lengths", [[6], [1, 6, 6, 9]])
def test_a_list_within_a_cell_is_no_separator(blobs, save, separator, inner, lengths):
    rng = np.random.default_rng(0)
    lists = [inner.join(map(str, rng.integers(10**7, 10**8, rng.choice(lengths)))) for _ in range(200)]
    result = cluster_table(save(blobs.assign(starts=lists).to_csv(sep=separator, index=False)), 2)
    assert (result.columns, result.features) == (["a", "b", "starts"], ["a", "b"])


def test_short_rows_and_a_short_header_are_named(shop, save):
    shop[5] = shop[5][:2]
    assert "1 short row, as on line 6" in repr(cluster_table(save(shop), 3))
    assert "names only 1 of 3" in repr(cluster_table(save([["name"], *shop[6:]]), 3, header=1))


def test_a_blank_line_of_a_single_column_is_a_gap(save):
    result = cluster_table(save("depth\n1.5\n\n9.5\n2.5\n\n\n"), 2)
    assert (result.labels >= 0).tolist() == [True, False, True, True]


def test_a_survey_export_is_named_by_its_first_row(save):
    answers = np.random.default_rng(0).integers(1, 6, (12, 3))
    head = [["ResponseId", "Q1", "Q2", "Q3"], ["Response", "Tea is nice", "Rain is nice", "Maps are nice"]]
    head.append([json.dumps({"ImportId": f"QID{number}"}) for number in range(4)])
    result = cluster_table(save(head + [[f"R_{row}x", *own] for row, own in enumerate(answers)]), 2)
    assert result.features == ["Q1", "Q2", "Q3"]
    assert result.labels[:2].tolist() == [-1, -1]
    np.testing.assert_allclose(result.values, answers)
    assert "word" not in repr(result)


def test_wide_brackets_in_a_name_lose_no_feature(blobs, save):
    blobs["NO （ppb）"] = np.random.default_rng(0).integers(20, 60, 200)
    assert cluster_table(save(blobs.to_csv(index=False)), 2).features == ["a", "b", "NO （ppb）"]
    assert cluster_table(blobs, 2, exclude="no (ppb)").features == ["a", "b"]


def test_a_cell_of_two_lines_is_no_swallowed_row(save):
    rows = [[1.5 * row, 7.25 - row, "a, b\nc", f"{row},072", "x,", 3.5 * row] for row in range(9)]
    assert cluster_table(save([list("abcdef"), *rows]), 2, decimal=".").cells([8], ["c"]) == [["a, b\nc"]]
