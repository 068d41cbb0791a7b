import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kentroid import cluster_table
from kentroid.report import charts, comparison, legibility, look, lookup, page, paper, reasons, sections
from kentroid.report.stability import best_overlaps, stability
from kentroid.selection.sampling import sample_by_cluster
from kentroid.tables.names import amount

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture(scope="module")
def penguins():
    return cluster_table(PENGUINS)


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


def test_logged_features_are_shown_in_their_own_units():
    rng = np.random.default_rng(0)
    prices = np.exp(np.repeat([0, 3, 5], 50) + rng.normal(0, 0.1, 150))
    result = cluster_table(pd.DataFrame({"price": prices}), 3, log="price")
    (line,) = comparison.features(result, [0, 1, 2]).lines
    means = [prices[result.labels == cluster].mean() for cluster in range(3)]
    assert line.texts == [f"{mean:.3g}" for mean in means]
    assert np.sign(line.shades).tolist() == np.sign(means - prices.mean()).tolist()
    drawn = charts.cluster_map(result)
    assert len(drawn.x.ticks) >= 3
    for at, text in drawn.x.ticks:
        assert sum(x < at for x, _ in drawn.dots) == pytest.approx((prices < float(text)).sum(), abs=1)


def test_an_embedding_shows_its_text_and_not_its_numbers():
    vectors = np.random.default_rng(0).normal(size=(60, 40)) + np.arange(60)[:, None] % 2 * 9
    result = cluster_table(pd.DataFrame({"title": [f"On topic {i}" for i in range(60)], "vector": list(vectors)}), 2)
    assert sections.typical_rows(result, [0, 1])["columns"] == ["title"]
    assert (
        sections.unusual_rows(result)["columns"]
        == lookup.dot_details(result, charts.cluster_map(result))["columns"]
        == []
    )
    html = page.render(result)
    assert "Compare the clusters" not in html
    assert "Simple rules" not in html


@pytest.mark.parametrize(("rows", "k"), [(30, 1), (4, 4), (200, 70)])
def test_any_number_of_clusters(rows, k):
    html = page.render(cluster_table(np.random.default_rng(0).normal(size=(rows, 3)), k))
    assert html.count('class="badge centre') == min(k, 50)
    assert not re.search(r"\bnan\b", html)


def test_a_million_rows_or_long_cells_stay_under_five_megabytes():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1_100_000, 3)) + rng.integers(2, size=(1_100_000, 1)) * 9
    many = pd.DataFrame(values, columns=list("abc")).assign(key=np.arange(len(values)) + 10**14)
    html = page.render(cluster_table(many, 2, id="key"))
    assert len(html.encode()) < 5_000_000
    assert "The search knows the first 1,000,000 rows of 1,100,000 by number" in html
    assert re.search(r"The search knows the first \d\d,\d{3} rows of 1,100,000 by ID", html)

    texts = {f"note {i}": [f"{row} " + "<价&" * 80 for row in range(3000)] for i in range(6)}
    wordy = pd.DataFrame({**texts, "vector": list(rng.normal(size=(3000, 40)))})
    assert len(page.render(cluster_table(wordy, 50, id=list(texts))).encode()) < 5_000_000


def test_a_wide_table_says_what_it_leaves_out():
    values = np.random.default_rng(0).normal(size=(300, 230))
    html = page.render(cluster_table(pd.DataFrame(values, columns=[f"{'ab'[i % 2]}{i}z" for i in range(230)]), 2))
    assert "30 more features not shown" in html
    assert "130 more columns not shown" in html


@pytest.mark.parametrize("middle", [(60, 10), (-17, 180)])
def test_places_are_drawn_in_the_proportions_of_a_map(middle):
    rng = np.random.default_rng(0)
    north, east = middle[0] + rng.uniform(-1, 1, 400), middle[1] + rng.uniform(-3, 3, 400)
    result = cluster_table(pd.DataFrame({"latitude": north, "longitude": (east + 180) % 360 - 180}), 3)
    drawn = charts.cluster_map(result)
    across = np.polyfit(east * np.cos(np.radians(middle[0])), drawn.dots[:, 0] * 4 / 3, 1)[0]
    down = np.polyfit(north, drawn.dots[:, 1], 1)[0]
    assert across == pytest.approx(-down, rel=0.01)
    assert np.ptp(drawn.dots[:, 0]) > 80
    assert all(-180 <= float(text) < 180 for _, text in drawn.x.ticks)


def test_each_outcome_column_reaches_the_first_page_and_close_means_stay_apart():
    group = np.arange(120) % 2
    frame = pd.DataFrame({"x": 51.501 + 0.004 * group, "plan": list("abcde") * 24, "paid": np.arange(120) * 1.5})
    result = cluster_table(frame, 2, describe="plan,paid")
    shown = [line.name for line in comparison.headline(comparison.outcomes(result, [0, 1]))]
    assert [name.partition("=")[0] for name in shown] == ["plan", "plan", "paid"]
    assert sorted(comparison.features(result, [0, 1]).lines[0].texts) == ["51.501", "51.505"]


def sweep_that_found(groups, counts, reason="valleys", shown_at=3):
    verdict = SimpleNamespace(shown_at=shown_at, groups=groups, reason=reason, counts=counts)
    return SimpleNamespace(clustered=groups > 1, verdict=verdict)


@pytest.mark.parametrize(
    ("sweep", "verdicts", "level", "said"),
    [
        (sweep_that_found(3, {3: 3}), "stable stable stable", "stable", "fall into natural groups, and the same 3"),
        (sweep_that_found(3, {3: 1, 5: 3}), "stable stable stable", "stable", "with blurred borders"),
        (sweep_that_found(3, {3: 3}), "stable uncertain unstable", "uncertain", "but clusters 1 and 2 changed"),
        (sweep_that_found(1, {3: 1}), "stable stable stable", "uncertain", "no natural groups, but the same 3"),
        (sweep_that_found(1, {3: 1}), "unstable unstable uncertain", "unstable", "and every cluster changed"),
        (sweep_that_found(3, {3: 1, 20: 3}, shown_at=20), "stable stable stable", "uncertain", "do not follow"),
        (sweep_that_found(7, {7: 7}), "stable stable stable", "uncertain", "7 natural groups and not 3"),
        (None, "stable stable stable", "uncertain", "their number was given"),
    ],
)
def test_one_sentence_weighs_both_gaps_and_stability(penguins, sweep, verdicts, level, said):
    trust = reasons.trust(replace(penguins, sweep=sweep), verdicts.split())
    assert trust.level == level
    assert said in trust.reason
    assert trust.reason.count(".") == 1


def test_groups_that_show_only_in_a_finer_cut_are_explained_and_drawn(penguins):
    why = reasons.why_k(replace(penguins, sweep=sweep_that_found(3, {7: 3, 3: 1, 5: 3}, shown_at=5)))
    assert "That took 5 pieces" in why["text"]
    assert why["counts"] == [(3, 1), (5, 3), (7, 3)]
    bend = reasons.why_k(replace(penguins, sweep=sweep_that_found(3, {3: 2}, "bend")))
    assert "bend" in bend["text"]
    assert bend["counts"] == []


@pytest.mark.parametrize("count", [2, 25, 35, 50])
def test_badges_at_one_point_are_moved_apart(count):
    places = legibility.spread_badges(np.full((count, 2), 99.0), (240, 180), (22, 20)) * [2.4, 1.8]
    gaps = np.abs(places[:, None] - places)[np.triu_indices(count, 1)]
    assert (gaps >= [21.9, 19.9]).any(axis=1).all()
    assert ((places >= [10.9, 9.9]) & (places <= [229.1, 170.1])).all()


@pytest.mark.parametrize("limit", [24, 60])
def test_long_names_stay_distinct(limit):
    start, end = "How satisfied were you, all things considered, with the quality of ", " on your last visit" * 4
    names = [start + ending for ending in ("food", "drinks", "seats" + end, "music" + end)]
    labels = look.distinct([*names, "age"], limit)
    assert len(set(labels)) == 5
    assert max(map(len, labels)) <= limit


def test_amounts_have_thousands_separators_but_years_do_not():
    assert [amount(1972.2, name) for name in ("Income", "Year_Birth")] == ["1,972", "1972"]
    assert amount(52000, "pay per year") == "52,000"


def test_every_column_is_printed_once():
    assert paper.column_groups([30, 30, 30, 200, 5, 5], 40) == [[0, 1], [2], [3], [4, 5]]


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
