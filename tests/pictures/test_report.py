import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kentroid import cluster_table
from kentroid.report import charts, page, sections
from kentroid.report.stability import best_overlaps, stability
from kentroid.selection.sampling import sample_by_cluster

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
NAMES = ["价格", "Доход $x^$ [bold]", "</script><img src=x>"]
LEVELS = ["<b>{{ 7*7 }}</b>", "=1+1", "\"'><!--<script>"]


@pytest.fixture(scope="module")
def penguins():
    return cluster_table(PENGUINS)


@pytest.fixture(scope="module")
def marked_up():
    rng, group = np.random.default_rng(0), np.arange(90) % 3
    columns = [rng.normal(20 * group), rng.normal(20 * (group == 1)), np.array(LEVELS)[group]]
    emails = [f"person{row}@example.org" for row in range(90)]
    return cluster_table(pd.DataFrame({**dict(zip(NAMES, columns, strict=True)), "email": emails}), 3)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML from a file. The test fails if the page logs anything or asks for anything."""
    events, tabs = [], []

    def open_page(html, width=1200):
        path = tmp_path / "report.html"
        path.write_text(html, "utf-8")
        tab = browser.new_page(viewport={"width": width, "height": 900}, has_touch=width < 500, offline=True)
        tabs.append(tab)
        for kind in ("console", "pageerror", "dialog"):
            tab.on(kind, lambda event: events.append(event))
        tab.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))
        tab.goto(path.as_uri())
        return tab

    yield open_page
    for tab in tabs:
        tab.close()
    assert events == []


def point_at(view, result, dot, act="hover"):
    x, y = charts.cluster_map(result)["hover"]["dots"][dot]
    box = view.locator("#map").bounding_box()
    getattr(view.locator("#map"), act)(position={"x": x * box["width"] / 100, "y": y * box["height"] / 100})
    return view.locator("#tip").inner_text()


@pytest.mark.parametrize(("width", "act"), [(1200, "hover"), (360, "tap")])
def test_the_page_has_every_part_and_fits_the_screen(visit, penguins, width, act):
    tab = visit(page.render(penguins), width)
    assert tab.locator("h2").all_inner_texts() == [
        *("The clusters", "Profiles", "Categories", "Typical rows", "Unusual rows"),
        *(f"Why k = {penguins.k}", "Stability", "What was decided"),
    ]
    text = tab.inner_text("body")
    for said in [*penguins.sentences, penguins.sweep.explanation, *(each.text for each in penguins.decisions)]:
        assert said in text
    dot = np.argmax(charts.cluster_map(penguins)["hover"]["dots"], axis=0)[0]  # The rightmost has no close neighbour.
    row = penguins.fitted[dot]
    details = point_at(tab, penguins, dot, act)
    assert details.startswith(f"Row {row + 1} · cluster {penguins.labels[row]}")
    assert f"Body Mass (g)\n{pd.read_csv(PENGUINS)['Body Mass (g)'][row]:.0f}" in details
    assert tab.evaluate("document.documentElement.scrollWidth") == width


def test_a_cluster_in_the_list_stands_out_on_the_map(visit, penguins):
    tab = visit(page.render(penguins))
    tab.hover(".roll [data-cluster='1']")
    assert tab.locator("#map .centre:not(.dim)").all_inner_texts() == ["1"]


def test_users_text_stays_text(visit, marked_up):
    tab = visit(page.render(marked_up), 360)
    for text in [*NAMES, *LEVELS]:
        assert text in tab.inner_text("body")
    assert LEVELS[2] in point_at(tab, marked_up, 2, "tap")
    assert (tab.locator("img").count(), tab.locator("script").count()) == (0, 2)
    assert tab.evaluate("document.documentElement.scrollWidth") == 360


def test_a_notebook_gets_a_table_and_the_working_page(visit, marked_up):
    tab = visit("<meta charset=utf-8>" + marked_up._repr_html_())
    assert marked_up.sentences[0] in tab.inner_text("table")
    assert NAMES[0] in point_at(tab.frames[1], marked_up, 0)


def test_no_row_gives_away_other_columns(marked_up):
    assert "@example.org" not in page.render(marked_up)


@pytest.mark.parametrize("embedding", [False, True])
def test_a_private_column_is_shown_only_as_the_id(embedding):
    values = np.random.default_rng(0).normal(size=(60, 40 if embedding else 2)) + np.arange(60)[:, None] % 2 * 9
    frame = pd.DataFrame({"vector": list(values)} if embedding else {"a": values[:, 0], "b": values[:, 1]})
    frame["ssn"] = [f"000-00-{1000 + row}" for row in range(60)]
    frame["contact"] = [f"someone{row}@example.org" for row in range(60)]
    frame["Full name"] = [f"Private Person {row}" for row in range(60)]
    frame["diagnosis"] = ["gout", "flu"] * 30
    plain = cluster_table(frame, 2, exclude="diagnosis")
    for text in (page.render(plain), page.notebook(plain), repr(plain)):
        assert not any(secret in text for secret in ("000-00-", "@example.org", "Private Person", "gout"))
    named = page.render(cluster_table(frame, 2, id="ssn"))
    assert "000-00-" in named
    assert "@example.org" not in named


def test_typical_and_unusual_rows_are_the_nearest_and_the_farthest(penguins):
    distances = np.where((penguins.labels == 1) & ~penguins.filled, penguins.distances, np.inf)
    assert [row for row, _ in sections.typical_rows(penguins, [1])["rows"]] == distances.argsort()[:3].tolist()
    assert [row for row, _ in sections.unusual_rows(penguins)["rows"]] == (-penguins.distances).argsort()[:10].tolist()


def test_the_explained_share_is_one_less_sse_over_the_total(penguins):
    total = np.square(penguins.scaled - penguins.scaled.mean(axis=0)).sum()
    assert sections.explained_share(penguins) == pytest.approx(1 - penguins.sse / total, abs=1e-3)


def test_logged_features_are_shown_in_their_own_units():
    rng = np.random.default_rng(0)
    prices = np.exp(np.repeat([0, 3, 5], 50) + rng.normal(0, 0.1, 150))
    result = cluster_table(pd.DataFrame({"price": prices}), 3, log="price")
    contrasts = sections.profiles(result, [0, 1, 2])["contrasts"]
    np.testing.assert_allclose(contrasts, (result.centers - prices.mean()) / prices.std())
    drawn = charts.cluster_map(result)
    assert len(drawn["x"].ticks) >= 3
    for at, text in drawn["x"].ticks:
        assert sum(x < at for x, _ in drawn["hover"]["dots"]) == pytest.approx((prices < float(text)).sum(), abs=1)


def test_an_embedding_shows_its_text_and_not_its_numbers():
    vectors = np.random.default_rng(0).normal(size=(60, 40)) + np.arange(60)[:, None] % 2 * 9
    result = cluster_table(pd.DataFrame({"title": [f"On topic {i}" for i in range(60)], "vector": list(vectors)}), 2)
    assert sections.typical_rows(result, [0, 1])["columns"] == ["title"]
    assert sections.unusual_rows(result)["columns"] == charts.cluster_map(result)["hover"]["columns"] == []
    assert "Profiles</h2>" not in page.render(result)


@pytest.mark.parametrize(("rows", "k"), [(30, 1), (4, 4), (200, 70)])
def test_any_number_of_clusters(rows, k):
    html = page.render(cluster_table(np.random.default_rng(0).normal(size=(rows, 3)), k))
    assert html.count('class="badge centre"') == min(k, 50)
    assert "nan" not in html


def test_a_million_rows_or_long_cells_stay_under_five_megabytes():
    rng = np.random.default_rng(0)
    many = cluster_table(rng.normal(size=(1_000_000, 3)) + rng.integers(2, size=(1_000_000, 1)) * 9, 2)
    texts = {f"note {i}": [f"{row} " + "<价&" * 80 for row in range(3000)] for i in range(6)}
    wordy = cluster_table(pd.DataFrame({**texts, "vector": list(rng.normal(size=(3000, 40)))}), 2)
    for result in (many, wordy):
        assert len(page.render(result).encode()) < 5_000_000


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=40))
def test_overlaps_are_jaccard_indices(pairs):
    own, new = np.array(pairs).T
    expected = [max(((own == a) & (new == b)).sum() / ((own == a) | (new == b)).sum() for b in new) for a in range(5)]
    np.testing.assert_allclose(best_overlaps(own, new, np.ones(len(own)), 5), expected)


def test_a_real_group_is_stable_and_the_halves_of_a_round_cloud_are_not():
    X = np.random.default_rng(0).normal(size=(30_000, 10))
    X[:40] += 60
    found = stability(X, np.where(np.arange(len(X)) < 40, 2, X[:, 0] > 0), 3)
    assert found.verdicts == ["unstable", "unstable", "stable"]
    assert found.n_rows < len(X)


def test_a_sample_keeps_small_clusters():
    labels = np.repeat([0, 2, 3], [100_000, 3, 50_000])
    counts = np.bincount(labels[sample_by_cluster(labels, 3000, np.random.default_rng(0))])
    assert counts.tolist() == [1999, 0, 3, 999]
