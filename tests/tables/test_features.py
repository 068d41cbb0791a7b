"""Gaps, categories, weights, places and shapes: what the fit sees, and what is said about it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score as agreement

from kentroid import cluster_table, predict_table
from kentroid.tables.features.ratings import rating_order


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def warnings_of(result):
    return " ".join(decision.text for decision in result.decisions if decision.warning)


def test_gaps_make_no_cluster_and_move_no_mean(rng):
    groups = np.repeat([0, 1], [300, 200])
    income = np.where(rng.random(500) < 0.35, np.nan, rng.normal(30 + 60 * groups, 5))
    frame = pd.DataFrame({"age": rng.normal(30 + 25 * groups, 3), "income": income})
    for options in ({}, {"k": 2, "gaps": "median"}):
        result = cluster_table(frame, **options)
        assert agreement(groups, result.labels) > 0.99
        np.testing.assert_allclose(result.centers, frame.groupby(result.labels).mean())
        np.testing.assert_allclose(result.means, frame.mean())
        assert result.filled.tolist() == np.isnan(income).tolist()


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(2, 7), st.sampled_from([0.02, 0.2, 0.4]))
def test_a_fit_with_gaps_is_a_fixed_point_of_the_naive_rule(seed, k, width, share):
    rng = np.random.default_rng(seed)
    X = rng.normal(0, 3, (k, width))[rng.integers(k, size=150)] + rng.normal(size=(150, width))
    X[rng.random(X.shape) < share] = np.nan
    X = X[~np.isnan(X).all(axis=1)]
    result = cluster_table(X, k)
    squares = np.nansum((X[:, None] - result.scaled_centers) ** 2, axis=2)
    assert result.labels.tolist() == squares.argmin(axis=1).tolist() == predict_table(result.model, X).labels.tolist()
    np.testing.assert_allclose(result.distances**2, squares.min(axis=1), atol=1e-12)
    means = pd.DataFrame(X).groupby(result.labels).mean().to_numpy()
    assert np.nanmax(abs(means - result.scaled_centers)) < 0.1


def test_categories_count_when_measurements_are_no_majority(rng):
    groups = rng.random(300) < 0.5
    frame = pd.DataFrame({f"q{i}": np.where(groups ^ (rng.random(300) < 0.08), "yes", "No") for i in range(5)})
    frame = frame.assign(age=rng.normal(40, 9, 300), town=rng.choice(list("abcdefg"), 300), churned=groups * 1)
    frame.loc[0, "q0"] = "YES"
    result = cluster_table(frame, 2)
    assert agreement(groups, result.labels) > 0.9
    assert "churned" not in result.features
    assert "churned" in warnings_of(result)
    variances = pd.Series(result.scaled.var(axis=0)).groupby([name.split("=")[0] for name in result.features]).sum()
    np.testing.assert_allclose(variances, np.ones(7))
    assert "% q" in result.sentences[0]
    assert ", against " in result.sentences[0]


def test_all_takes_the_categories_beside_many_measurements(penguins):
    assert "Sex=MALE" not in cluster_table(penguins, 3).features
    assert "Sex=MALE" in cluster_table(penguins, 3, columns="all").features


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly disagree,Disagree,Neither agree nor disagree,Somewhat agree,Agree,Strongly agree",
        "very_dissatisfied,dissatisfied,neutral,satisfied",
        "Not at all likely,Not very likely,Somewhat likely,Extremely likely",
        "Never,Rarely,Sometimes,Often,Always",
        "Poor,Fair,Good,Very good,Excellent",
        "low,med,high",
        "1 - Poor,2,3,10 - Superb",
        "<18,18-24,25-34,35+",
    ],
)
def test_a_common_scale_gets_its_order(scale):
    assert rating_order([*sorted(scale.split(",")), "Don't know"]) == scale.split(",")


@pytest.mark.parametrize(
    "levels", [["red", "green", "blue"], ["married", "unmarried", "widowed"], ["low", "high", "x"]]
)
def test_other_words_have_no_order(levels):
    assert rating_order(levels) == []


def test_an_order_and_an_importance_are_the_users(blobs):
    blobs["metal"] = ["gold", "bronze", "silver", "gold"] * 50
    result = cluster_table(blobs, 2, order="metal=bronze,silver,gold", importance={"a": 3})
    np.testing.assert_allclose(result.values[:4, 2], [3, 1, 2, 3])
    np.testing.assert_allclose(result.scaled.var(axis=0), [3, 1, 1])
    with pytest.raises(ValueError, match="lacks silver"):
        cluster_table(blobs, 2, order={"metal": ["bronze", "gold"]})


def test_columns_are_named_by_range_and_pattern(rng):
    frame = pd.DataFrame(rng.normal(size=(30, 5)), columns=["age", "q-1", "q-2", "Q3", "pay"])
    for columns in ("q*", "2-4", "q-1:Q3"):
        assert cluster_table(frame, 2, columns=columns).features == ["q-1", "q-2", "Q3"]


def test_values_outweigh_a_name(rng):
    items = ["Close to the city", "I trust the brand", "Easy to find the code", "Good value"]
    frame = pd.DataFrame({name: rng.integers(1, 6, 60) for name in items})
    frame["revenue"] = rng.normal(5e8, 2e7, 60).astype(int)
    frame["recency"] = pd.to_timedelta(rng.integers(0, 900, 60), "h")
    result = cluster_table(frame, 2)
    assert result.features == list(frame)
    np.testing.assert_allclose(result.values[:, -1], frame["recency"].dt.total_seconds() / 86_400, atol=1e-9)


def test_weights_codes_and_parts_of_dates_are_no_measurements(blobs, rng):
    blobs["survey_weight"] = rng.uniform(0.5, 2, 200)
    blobs["ward"] = [f"{ward:02}" for ward in rng.integers(1, 14, 200)]
    blobs["Day_of_month"], blobs["order_month"] = rng.integers(1, 32, 200), rng.integers(1, 13, 200)
    assert cluster_table(blobs, 2).features == ["a", "b"]


def test_copies_of_one_quantity_count_once(rng):
    groups, cost = rng.random(600) < 0.5, rng.uniform(10, 1000, 600)
    frame = pd.DataFrame(
        {"total": cost * 1.05, "tax": cost * 0.05, "cost": cost, "rating": rng.normal(4 * groups, 0.5)}
    )
    result = cluster_table(frame.round(3), 3)
    np.testing.assert_allclose(result.scaled.var(axis=0), [1 / 3, 1 / 3, 1 / 3, 1])
    assert all(sum(name in sentence for name in ("total", "tax", "cost")) <= 1 for sentence in result.sentences)


def test_a_weight_is_as_many_copies_of_the_row(blobs, rng):
    blobs = blobs.assign(
        n=rng.integers(1, 9, 200) * (1 + np.arange(200) % 2), kind=rng.choice(["x", "y"], 200), paid=rng.random(200)
    )
    weighted = cluster_table(blobs, 2, weight="n", describe="paid")
    repeated = cluster_table(blobs.loc[blobs.index.repeat(blobs["n"])], 2, exclude="n", describe="paid")
    for name in ("centers", "scaled_centers", "means", "shares", "sse", "variance_explained"):
        np.testing.assert_allclose(getattr(weighted, name), getattr(repeated, name))
    np.testing.assert_allclose(weighted.categories[0].shares, repeated.categories[0].shares)
    np.testing.assert_allclose(weighted.outcomes[0].means, repeated.outcomes[0].means)
    with pytest.raises(ValueError, match="not negative"):
        cluster_table(blobs, 2, weight="a")


def kilometres(first, second):
    (north, east), (other_north, other_east) = np.radians(first).T[..., None], np.radians(second).T[:, None]
    half = (
        np.sin((north - other_north) / 2) ** 2
        + np.cos(north) * np.cos(other_north) * np.sin((east - other_east) / 2) ** 2
    )
    return 2 * 6371.0088 * np.arcsin(np.sqrt(half))


@pytest.mark.parametrize(("north", "east"), [((35, 36.6), (-90, -81.7)), ((-70, 70), (-180, 180))])
def test_a_place_takes_the_nearest_centre_on_the_globe(rng, north, east):
    frame = pd.DataFrame({"shop_lng": rng.uniform(*east, 300), "shop_lat": rng.uniform(*north, 300)})
    result = cluster_table(frame, 7)
    distances = kilometres(frame[result.features].to_numpy(), result.centers)
    assert result.labels.tolist() == distances.argmin(axis=1).tolist()
    np.testing.assert_allclose(result.distances, distances.min(axis=1), rtol=1e-7)


def test_a_place_wraps_and_counts_as_one_column(rng, tmp_path):
    isles = np.arange(60) % 2
    frame = pd.DataFrame({"y": rng.normal(-17, 0.3, 60), "x": (rng.normal(360 - 10 * isles, 0.3) % 360) - 180})
    for others in ({}, {"depth": rng.normal(size=60)}):
        result = cluster_table(frame.assign(**others), 2, geo="y,x")
        result.save_plot(tmp_path / "map.png")
        assert agreement(isles, result.labels) == 1
        np.testing.assert_allclose(np.sort(abs(result.centers[:, -1])), [170, 180], atol=0.2)
    assert result.scaled[:, 1:].var(axis=0).sum() == pytest.approx(1)


def test_rows_are_clustered_by_shape(rng, tmp_path):
    peaks, hours = np.where(np.arange(80) % 2, 8, 19), np.arange(24)
    loads = rng.lognormal(3, 1.5, (80, 1)) * (
        np.exp(-((hours - peaks[:, None]) ** 2) / 4) + rng.normal(1, 0.03, (80, 24))
    )
    result = cluster_table(pd.DataFrame(loads).add_prefix("h"), 2, scale="rows")
    assert agreement(peaks, result.labels) == 1
    assert result.names[result.labels[0]].startswith("Highest at h19")
    assert [len(line.get_xdata()) for line in result.plot().lines] == [24, 24]


def test_starting_centres_are_in_the_files_units(rng):
    groups = np.repeat([0, 1, 2], 100)
    frame = pd.DataFrame({"income": rng.normal(3e4 + 4e4 * groups, 3000), "age": rng.normal(30 + 10 * groups, 1)})
    assert cluster_table(frame, init=[[11e4, 50], [3e4, 30], [7e4, 40]]).labels[::100].tolist() == [1, 2, 0]


def test_setting_outliers_aside_empties_no_cluster():
    points = np.repeat(range(4), [20, 5, 1, 1])
    frame = pd.DataFrame(np.array([[1.5, 4.2], [2.5, 7.5], [3.5, 1.5], [9.1, 3.3]])[points], columns=["a", "b"])
    assert sorted(cluster_table(frame, 4).sizes) == [1, 1, 5, 20]


def test_sentences_agree_with_their_numbers(rng):
    groups = np.arange(600) % 3
    frame = pd.DataFrame(
        {"spend": rng.lognormal(3 + 2 * groups, 0.6), "pressure": rng.normal(1013 + groups / 100, 0.002)}
    )
    result = cluster_table(frame, 3, log="spend")
    for sentence, center in zip(result.sentences, result.centers, strict=True):
        assert "high spend" not in sentence.lower() or center[0] > result.means[0]
        assert "spend at" in sentence or "pressure at" in sentence
    assert "pressure at 1,013.02 against 1,013.01" in result.sentences[result.labels[2]]


def test_no_cluster_straddles_a_small_group_and_a_long_one(rng, tmp_path):
    age, rich = rng.normal(42, 10, 2000), np.arange(2000) < 50
    wage = np.where(rich, rng.normal(260, 8, 2000), rng.normal(100, 25, 2000))
    frame = pd.DataFrame({"age": age, "service": age - 20 + rng.normal(0, 4, 2000), "wage": wage})
    result = cluster_table(frame)
    assert "are slices of group 0" in repr(result)
    predict_table(result.model, frame).write(tmp_path / "out.csv")
    assert agreement(rich, pd.read_csv(tmp_path / "out.csv")["group"]) > 0.95


@pytest.mark.parametrize("n_blocs", [1, 2])
@pytest.mark.parametrize("answers", [["no", "yes"], [0, 1]])
def test_the_steps_between_levels_are_no_valleys(rng, n_blocs, answers):
    blocs = rng.integers(n_blocs, size=600)
    flipped = rng.random((600, 9)) < (0.08 if n_blocs > 1 else 0.5)
    result = cluster_table(pd.DataFrame(np.array(answers)[blocs[:, None] ^ flipped]).add_prefix("q"))
    assert result.sweep.verdict.groups == n_blocs
    assert n_blocs == 1 or agreement(blocs, result.labels) > 0.98


@pytest.mark.parametrize("seed", range(18, 24))
def test_a_chosen_k_fits_as_well_as_the_same_k_given(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(0, 1.5, (4, 4))[np.arange(48) % 4] + rng.normal(size=(48, 4))).round(1)
    chosen = cluster_table(frame)
    assert chosen.sse <= cluster_table(frame, chosen.k).sse * (1 + 1e-9)


def test_the_seed_does_not_decide_silently():
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=(90, 2)) + rng.normal(0, 3, (6, 2))[np.arange(90) % 6] for _ in range(30)]
    sweeps = [[cluster_table(X, seed=seed).sweep for seed in range(3)] for X in tables]
    disputed = [own for own in sweeps if len({sweep.clustered and sweep.k for sweep in own}) > 1]
    assert disputed
    assert sum("close call" in own[0].explanation for own in disputed) >= 0.8 * len(disputed)
