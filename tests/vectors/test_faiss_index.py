"""The manual's IVF-PQ recipe, run as it is printed, with real faiss."""

import re
from pathlib import Path

import faiss
import naive
import numpy as np


def test_the_manual_builds_an_index_that_agrees_with_kentroid():
    page = (Path(__file__).parents[2] / "docs" / "vectors.md").read_text(encoding="utf-8")
    names = {}
    exec(next(code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "def build_index" in code), names)
    X = naive.blobs(3000, 16, 8, spread=3, dtype=np.float32)
    index, coarse, books = names["build_index"](X, n_lists=8, n_slices=4)

    # faiss must file each row under Kentroid's centre, and decode it by Kentroid's codebooks.
    centers = coarse.cluster_centers_[coarse.labels_]
    codes = books.predict(names["slices"](X - centers, 4))
    decoded = centers + np.hstack([book[code] for book, code in zip(books.cluster_centers_, codes, strict=True)])
    assert np.isclose(index.reconstruct_n(0, len(X)), decoded, atol=1e-4).all(axis=1).mean() > 0.99

    own = faiss.IndexIVFPQ(faiss.IndexFlatL2(16), 16, 8, 4, 8)
    own.train(X)
    own.add(X)
    assert naive_error(index, X) < naive_error(own, X)
    assert (index.search(X[:200], 1)[1].ravel() == np.arange(200)).mean() > 0.95


def naive_error(index, X):
    return np.square(index.reconstruct_n(0, len(X)) - X).sum()
