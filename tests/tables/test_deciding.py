"""With no options, the features are those that a careful analyst would take, and each decision is said."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from kentroid import cluster_table

N = 300
GROUP = np.arange(N) % 3
rng = np.random.default_rng(0)


def table(**columns):
    noise = np.random.default_rng(1).normal(size=(2, N))
    return pd.DataFrame({"height": 100 + 12 * GROUP + noise[0], "width": 50 + 12 * (GROUP == 1) + noise[1], **columns})


def decision(result, *words):
    (found,) = [str(line) for line in result.decisions if all(word in str(line) for word in words)]
    return found


def test_the_penguins_match_their_species(penguins):
    result, species = cluster_table(penguins, 3), pd.read_csv(penguins)["Species"]
    assert adjusted_rand_score(species, result.labels) >= 0.9
    assert [name.split()[0] for name in result.features] == ["Culmen", "Culmen", "Flipper", "Body", "Delta", "Delta"]
    assert np.flatnonzero(result.labels < 0).tolist() == [3, 271]
    assert result.filled.sum() == 12
    assert "Gentoo" in result.sentences[np.argmax(result.centers[:, 3])]
    assert result.sse == pytest.approx(np.nansum(result.distances**2))
    assert "<table" in result._repr_html_()


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("CustomerID", rng.integers(10**5, size=N), "IDs"),
        ("n", np.arange(N) % 100 + 1, "IDs"),
        ("who", rng.permutation(2 * N)[:N], "IDs"),
        ("where", [f"{code:05}" for code in rng.integers(100, 3000, N)], "IDs"),
        ("when", 20240100 + rng.integers(1, 29, N), "dates"),
        ("seen", [f"{day}/02/2024" for day in rng.integers(1, 29, N)], "dates"),
        ("year", rng.integers(2007, 2010, N), "dates"),
        ("fee", np.full(N, 3), "constant"),
        ("extra", np.where(np.arange(N) < 30, rng.random(N), np.nan), "mostly empty"),
        ("remark", [f"note {row}" for row in range(N)], "text"),
        ("ticket", [f"{'A/' * (row % 3 == 0)}{row * 37}" for row in range(N)], "mix"),
        ("colour", rng.choice(["red", "blue"], N), "categories"),
        ("Region", rng.integers(1, 4, N), "integers"),
        ("kind", np.arange(N) // 100, "integers"),
        ("member", rng.integers(2, size=N), "flags"),
        ("complained", np.arange(N) < 3, "categories"),
        ("fraud", (np.arange(N) < 3).astype(int), "rare"),
    ],
)
def test_a_column_that_measures_nothing_is_left_out(name, values, reason):
    result = cluster_table(table(**{name: values}), 3)
    assert result.features == ["height", "width"]
    assert reason in decision(result, "Left out", name)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Year_Birth", rng.integers(1940, 2000, N)),
        ("Number of children", rng.integers(4, size=N)),
        ("NO2", rng.integers(200, size=N)),
        ("income", np.sort(rng.integers(20_000, 900_000, N))),
        ("paid", rng.integers(500, size=N)),
        ("balance", rng.integers(-200, 200, N)),
        ("score", np.minimum(rng.integers(50, 120, N), 99)),
    ],
)
def test_a_measurement_is_kept_as_it_is(name, values):
    result = cluster_table(table(**{name: values}), 3)
    np.testing.assert_allclose(result.values[:, result.features.index(name)], values, atol=1e-9)


@pytest.mark.parametrize("levels", [2, 5])
def test_a_survey_is_clustered_on_its_answers(levels):
    answers = pd.DataFrame(np.random.default_rng(0).integers(levels, size=(N, 4)), columns=list("abcd"))
    assert cluster_table(answers, 2).features == list("abcd")


def test_a_category_is_a_feature_only_when_named():
    frame = table(colour=np.array(["red", "blue", "None"])[GROUP])
    assert cluster_table(frame, 3).categories[0].counts.max(axis=1).tolist() == [100] * 3
    result = cluster_table(frame, 3, columns=["height", "colour"])
    assert result.features == ["height", "colour=None", "colour=blue", "colour=red"]
    np.testing.assert_allclose(np.sort(result.centers[:, 1:]), [[0, 0, 1]] * 3, atol=1e-9)


def test_one_stray_word_is_a_gap_and_is_announced():
    result = cluster_table(table(depth=["about 3", *map(str, np.linspace(1, 2, N - 1))]), 3)
    assert "row 1" in decision(result, "depth", "'about 3'")
    assert result.values[0, 2] == pytest.approx(1.5)


@pytest.mark.parametrize("code", [-200, -999, -32768])
def test_a_code_for_missing_is_a_gap_unless_told(code):
    frame = table()
    frame.loc[::20, "width"] = code
    result = cluster_table(frame, 3)
    assert "missing=" in decision(result, str(code), "width")
    assert result.filled.sum() == 15
    assert not cluster_table(frame, 3, missing="none").filled.any()


def test_zero_is_only_named_until_the_user_says_that_it_is_missing():
    frame = table(rain=np.arange(N) % 7)
    frame.loc[::20, "width"] = 0
    assert "missing='width=0'" in decision(cluster_table(frame, 3), "stands apart")
    assert cluster_table(frame, 3, missing="width=0").filled.sum() == 15


def test_amounts_are_logged_and_their_centres_are_plain_means():
    frame = table(spend=np.exp(np.random.default_rng(0).normal(5, 1.3, N)))
    result = cluster_table(frame, 3)
    assert "log='none'" in decision(result, "logs", "spend")
    np.testing.assert_allclose(result.centers[:, 2], frame.groupby(result.labels)["spend"].mean())
    assert "log=" in decision(cluster_table(frame, 3, log="none"), "Very skewed", "spend")
    with pytest.raises(ValueError, match="negative"):
        cluster_table(frame - 100, 3, log="spend")


@pytest.mark.parametrize("value", [400, 666_666, -1e12])
def test_a_lone_outlier_changes_nothing_and_is_labelled(value):
    frame = table()
    clean = cluster_table(frame.drop(index=7))
    frame.loc[7, "height"] = value
    result = cluster_table(frame)
    assert result.k == clean.k == 3
    np.testing.assert_allclose(result.centers, clean.centers)
    assert result.labels[7] >= 0
    assert "row 8" in decision(result, "outlier")


def test_a_small_group_is_no_outlier_but_is_named():
    frame = table()
    frame.loc[:1, "height"] = [900, 901]
    result = cluster_table(frame, 3)
    assert min(result.sizes) == 2
    assert "2 rows" in decision(result, "Tiny")


def test_a_rare_flag_that_is_named_does_not_decide_k():
    result = cluster_table(table(fraud=(np.arange(N) < 6).astype(int)), columns="height,width,fraud")
    assert adjusted_rand_score(GROUP, result.labels) == 1


@pytest.mark.parametrize("factor", [1e160, 1e-170])
def test_standardising_survives_any_magnitude(factor):
    assert adjusted_rand_score(GROUP, cluster_table(table() * factor, 3).labels) == 1


@pytest.mark.parametrize("form", ["parquet", "jsonl", "csv"])
def test_an_embedding_is_not_scaled_and_is_explained_by_its_text(tmp_path, form):
    vectors = np.random.default_rng(0).normal(size=(N, 40)) + 9 * np.eye(40)[GROUP]
    texts = [f"{['cats', 'tax', 'rain'][group]} {row}" for row, group in enumerate(GROUP)]
    frame = pd.DataFrame({"text": texts, "likes": np.arange(N) ** 2, "vector": [None, *vectors[1:].tolist()]})
    path = tmp_path / f"posts.{form}"
    {
        "parquet": lambda: frame.to_parquet(path),
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True, double_precision=15),
        "csv": lambda: frame.to_csv(path, index=False),
    }[form]()
    result = cluster_table(path, 3)
    np.testing.assert_allclose(result.scaled, vectors[1:], atol=1e-12)
    assert result.labels[0] == -1
    assert result.sentences[result.labels[1]].count("tax") == 3


def test_columns_are_found_by_name_or_position():
    frame = table(**{"size, in m": rng.random(N)})
    assert cluster_table(frame, 2, columns="size, in m, HEIGHT").features == ["size, in m", "height"]
    assert cluster_table(frame, 2, exclude="2").features == ["height", "size, in m"]
    with pytest.raises(ValueError, match="did you mean 'height'"):
        cluster_table(frame, 2, columns="hieght")


def test_an_outlier_stays_in_a_fit_that_is_spelled_out(save):
    values = np.r_[np.random.default_rng(0).normal(size=(300, 2)), [[300, 300]]]
    source = save([["a", "b"], *values.tolist()])
    assert cluster_table(source, 2).sizes.min() > 1
    for options in ({"scale": "none"}, {"columns": ["a", "b"]}):
        result = cluster_table(source, 2, **options)
        assert result.sizes.tolist() == [300, 1]
        assert result.sse == pytest.approx((result.distances**2).sum())
