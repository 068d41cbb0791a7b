"""Seeded random tables and cells, against what their writers put in."""

import csv
import io

import numpy as np
import pyarrow as pa
import pytest
from awkward import check_damage, check_round_trip
from hypothesis import given, settings
from hypothesis import strategies as st

from kentroid.data.scratch import Scratch
from kentroid.tables.cells import is_gap, read_number
from kentroid.tables.features.census import IS_GAP, Census
from kentroid.tables.reading.splitting import Dialect


@pytest.mark.parametrize("seed", range(60))
def test_an_awkward_table_comes_back_whole_and_damage_is_read_or_refused(seed, tmp_path):
    assert check_damage(seed, check_round_trip(seed, tmp_path)) in ("read", "refused")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.text("a ,;\t\"\\\r\n'", max_size=5), min_size=2, max_size=4), max_size=5),
    st.sampled_from(",;\t"),
)
def test_the_splitter_undoes_the_csv_module(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    assert [row.cells for row in Dialect(separator).rows(text.getvalue())] == rows


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("0123000,. -$%()€e'１kp", max_size=9), min_size=50), st.integers(0, 50))
def test_a_column_is_read_as_its_cells_are_one_by_one(texts, cut):
    whole = pa.array(texts, pa.string())
    census = Census(pa.chunked_array([whole[:cut], whole[cut:]]), Scratch())
    styles = {code: style for style, code in census.styles.items()}
    for text, code, value in zip(texts, census.codes, census.values, strict=True):
        number = read_number(text)
        assert styles.get(code) == (number and number.style), text
        assert value == float(number.plain) if number else np.isnan(value), text
        assert (code == IS_GAP) == bool(is_gap(text)) or not text.isascii(), text
