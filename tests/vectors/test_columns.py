"""Columns of vectors as the estimators' input."""

import naive
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kentroid import KMeans, MiniBatchKMeans
from kentroid.data.columns import unpacked

X = naive.blobs(60, 5, 3, dtype=np.float32)
FIXED, LISTS = pa.FixedSizeListArray.from_arrays(X.ravel(), 5), pa.array(list(X))


def dataset():
    backwards = pytest.importorskip("datasets").Dataset.from_dict({"id": range(60), "vector": X[::-1]})
    return backwards.select(range(59, -1, -1))


def parquet_batches():
    pq.write_table(pa.table({"vector": LISTS}), file := pa.BufferOutputStream())
    return pq.ParquetFile(pa.BufferReader(file.getvalue())).iter_batches(25)


COLUMNS = {
    "arrow fixed": lambda: FIXED,
    "arrow slices": lambda: pa.chunked_array([LISTS[:7], LISTS[:0], LISTS[7:]]),
    "arrow tensor": lambda: pa.FixedShapeTensorArray.from_numpy_ndarray(X),
    "arrow table": lambda: pa.table({"vector": FIXED}),
    "parquet batches": parquet_batches,
    "polars array": lambda: pl.Series(X),
    "polars frame": lambda: pl.DataFrame({"vector": pl.from_arrow(LISTS)}),
    "pandas objects": lambda: pd.Series(list(X)),
    "pandas arrow": lambda: pd.DataFrame({"vector": pd.arrays.ArrowExtensionArray(LISTS)}),
    "hugging face column": lambda: dataset()["vector"],
    "hugging face set": lambda: dataset().select_columns("vector"),
}


@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_is_clustered_as_its_array_is(name, kind):
    expected, model = kind(3, random_state=0).fit(X), kind(3, random_state=0)
    np.testing.assert_array_equal(model.fit_transform(COLUMNS[name]()), expected.transform(X), strict=True)
    np.testing.assert_array_equal(model.predict(COLUMNS[name]()), expected.labels_)


def test_arrow_is_not_copied_and_plain_tables_stay_as_they_are():
    assert np.shares_memory(unpacked(FIXED[10:]), X)
    for table in (pd.DataFrame({"a": [1.0]}), pl.DataFrame({"a": [1.0]}), pa.table({"a": [1.0], "b": [2.0]})):
        assert unpacked(table) is table


@pytest.mark.parametrize("column", [pa.array, pl.Series, pd.Series])
@pytest.mark.parametrize(
    ("cell", "message"), [(None, "missing vector"), ([1.0], "row 1 has 1 numbers"), ([1.0, None], "NaN")]
)
def test_bad_vectors_are_refused(column, cell, message):
    with pytest.raises(ValueError, match=message):
        KMeans(1).fit(column([[1.0, 2.0], cell]))
