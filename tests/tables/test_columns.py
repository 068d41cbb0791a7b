"""A column is judged on all its rows: its marks, its units, its codes and its vectors."""

import numpy as np
import pandas as pd
import pytest

from kentroid import cluster_table, predict_table


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def warnings_of(result):
    return " ".join(decision.text for decision in result.decisions if decision.warning)


def values_of(result, name):
    return result.values[:, result.features.index(name)]


@pytest.mark.parametrize(("separator", "mark"), [(";", "."), ("\t", ",")])
@pytest.mark.parametrize("step", [1, -1])
def test_a_late_thousands_mark_counts(rng, save, separator, mark, step):
    amounts = np.sort(rng.integers(1, 5000, 30_000))[::step]
    rows = [[rng.integers(18, 80), f"{amount:,}".replace(",", mark)] for amount in amounts]
    result = cluster_table(save([["age", "amount"], *rows], separator=separator), 2, log="none")
    np.testing.assert_allclose(values_of(result, "amount"), amounts)


def test_shuffling_changes_no_decision(rng):
    n = 60_000
    frame = pd.DataFrame(
        {
            "counter": np.arange(n),
            "late words": [*map(str, rng.integers(99, size=n // 4)), *(f"note {row}" for row in range(3 * n // 4))],
            "late numbers": [*[None] * (n // 4), *(f"{value:.2f}" for value in rng.random(3 * n // 4))],
            "batch size": np.sort(rng.integers(1, 5, n)),
            "income": np.sort(rng.lognormal(10, 1, n)),
        }
    )
    first, second = (
        cluster_table(rows, 2).model.recipe.steps for rows in (frame, frame.sample(frac=1, random_state=0))
    )
    assert [step.name for step in first] == ["late numbers", "batch size", "income"]
    assert [(s.name, s.fill, s.log_shift) for s in first] == [(s.name, s.fill, s.log_shift) for s in second]


@pytest.mark.parametrize(
    "spellings",
    [
        ("${}", "€{}"),
        ("{} USD", "{} GBP"),
        ("{}%", "0.5"),
        ("{} kg", "{} g"),
        ("{}k", "950"),
        ("{} d", "{} s"),
        ("{} mW", "{} MW"),
    ],
)
@pytest.mark.parametrize("n_odd", [1, 80])
def test_unlike_units_are_not_one_quantity(blobs, spellings, n_odd):
    blobs["amount"] = [spellings[row < n_odd].format(10 + row % 77) for row in range(200)]
    result = cluster_table(blobs, 2)
    assert result.features == ["a", "b"]
    assert "amount mixes" in warnings_of(result)
    with pytest.raises(ValueError, match="amount mixes"):
        cluster_table(blobs, 2, columns="a,amount")


@pytest.mark.parametrize(
    "spellings",
    [
        ("${}", "{} USD", "{}"),
        ("{} kg", "{}Kg", "{} kgs"),
        ("{}", "{} p", "{} be"),
        ("{} e", "{} p"),
        ("{}*", "{} (p)", "{},-"),
    ],
)
def test_spellings_of_one_quantity_are_read(blobs, rng, spellings):
    amounts = rng.integers(10, 90, 200)
    blobs["amount"] = [spellings[row % len(spellings)].format(amount) for row, amount in enumerate(amounts)]
    np.testing.assert_allclose(values_of(cluster_table(blobs, 2), "amount"), amounts)


def test_a_statistical_office_marks_gaps_with_a_colon(blobs):
    blobs["rate"] = [": ", ": c", *(f"{value} " for value in blobs.a[2:])]
    result = cluster_table(blobs, 2)
    assert (np.flatnonzero(result.filled).tolist(), warnings_of(result)) == ([0, 1], "")


@pytest.mark.parametrize("ticks", [["1", "1,3", "2", "2,4", "1,3,6"], ["1", "1,3", "2", "2,4", "3"]])
def test_ticked_choices_are_no_decimals(blobs, save, ticks):
    assert cluster_table(save(blobs.assign(ticked=ticks * 40).to_csv(index=False)), 2).features == ["a", "b"]


@pytest.mark.parametrize(
    "dress",
    ["{} kg".format, "${:,}".format, "{:,}".format, lambda n: f"{n:,}".replace(",", "."), "{}%".format, "{} p".format],
)
def test_one_row_is_predicted_like_many(rng, save, tmp_path, dress):
    rows = [[dress(int(rng.integers(100, 900) + 4000 * (row % 2))), rng.integers(20, 40)] for row in range(100)]
    result = cluster_table(save([["amount", "other"], *rows], separator="\t"), 2)
    result.save_model(tmp_path / "model.json")
    for row in (0, 1):
        one = predict_table(tmp_path / "model.json", save([["amount", "other"], rows[row]], "one.tsv", separator="\t"))
        assert (one.labels[0], one.distances[0]) == (result.labels[row], result.distances[row])


@pytest.mark.parametrize(("fitted", "given"), [("{} kg", "70 lb"), ("${}", "€70"), ("{}%", "0.7"), ("{}", "70%")])
def test_a_model_refuses_another_unit(blobs, fitted, given):
    model = cluster_table(blobs.assign(c=[fitted.format(60.5 + row % 17) for row in range(200)]), 2).model
    with pytest.raises(ValueError, match=r"c mixes .* the model's unit"):
        predict_table(model, blobs[:1].assign(c=given))


@pytest.mark.parametrize(
    ("name", "usual", "value"),
    [
        ("price", [4.99, 9.99, 14.99, 19.99], 99.99),
        ("price", range(5, 60), 999),
        ("price", range(1, 9), 99),
        ("temperature", [4.0, 4.5, 20.5, 21.0, 22.0], -80),
        ("temperature", np.linspace(-22, 5, 40), -80),
        ("temperature", range(1, 9), -80),
        ("gain", [0] * 200 + list(range(2000, 15_000, 700)), 99_999),
        ("reading", np.linspace(40, 60, 50), 9999),
    ],
)
def test_a_possible_measurement_stays_and_is_named(blobs, rng, name, usual, value):
    blobs[name] = np.r_[[value] * 12, rng.choice(usual, 188)]
    result = cluster_table(blobs, 2, log="none")
    np.testing.assert_allclose(values_of(result, name), blobs[name], atol=1e-9)
    assert f"{value} stands apart in {name}" in warnings_of(result)


@pytest.mark.parametrize(
    ("names", "usual", "codes"),
    [
        (["q"], range(1, 6), [99]),
        (["q"], range(1, 6), [98, 99]),
        (["q"], range(1, 8), [-1]),
        (["q1", "q2", "q3"], range(1, 6), [9]),
        (["band"], range(900, 1100), [65_535]),
        (["depth"], np.linspace(-5, 30, 99), [9.96921e36]),
        (["temperature"], np.linspace(-20, 30, 99), [-999.9]),
        (["age"], range(18, 90), [-1, 999]),
        (["red", "green"], np.linspace(40, 60, 50), [9999]),
        (["co", "no2", "o3"], np.linspace(-3, 20, 50), [-200]),
    ],
)
def test_what_cannot_be_a_measurement_is_a_gap(blobs, rng, names, usual, codes):
    for name in names:
        blobs[name] = np.r_[np.resize(codes, 12), rng.choice(usual, 188)]
    assert np.flatnonzero(cluster_table(blobs, 2).filled).tolist() == list(range(12))


def test_a_scale_without_a_middle_keeps_its_negative_half(blobs, rng):
    assert not cluster_table(blobs.assign(q=rng.choice([-3, -2, -1, 1, 2, 3], 200)), 2).filled.any()


SPELLINGS = {
    "numpy": str,
    "array": repr,
    "scalars": lambda vector: str(list(vector)),
    "nested": lambda vector: str([vector.tolist()]),
    "tuple": lambda vector: str(tuple(vector.tolist())),
    "tensor": lambda vector: f"tensor({vector.tolist()}, device='cuda:0', grad_fn=<SelectBackward0>)",
    "braces": lambda vector: "{" + ",".join(map(str, vector)) + "}",
    "bare": lambda vector: " ".join(map(str, vector)),
    "semicolons": lambda vector: ";".join(map(str, vector)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_vector_is_read_in_any_usual_spelling(rng, save, spelling):
    vectors = rng.normal(size=(40, 16)).astype("f4")
    source = save({"words": rng.integers(5, 90, 40), "vector": list(map(SPELLINGS[spelling], vectors))})
    np.testing.assert_allclose(cluster_table(source, 2).scaled, vectors, atol=1e-6)


@pytest.mark.parametrize("spell", [str, repr, lambda vector: str(vector.tolist())[:5000]])
def test_a_vector_that_was_cut_short_is_refused_unless_excluded(blobs, rng, save, spell):
    source = save(blobs[:20].assign(vector=list(map(spell, rng.normal(size=(20, 1536))))).to_csv(index=False))
    with pytest.raises(ValueError, match="row 1 was cut short"):
        cluster_table(source, 2)
    assert cluster_table(source, 2, exclude="vector").features == ["a", "b"]


def test_a_vector_of_another_length_is_named(rng):
    vectors = [*rng.normal(size=(30, 8)).tolist(), [1.0, 2.0]]
    with pytest.raises(ValueError, match="2 numbers in row 31, but 8"):
        cluster_table(pd.DataFrame({"vector": vectors}), 2)


@pytest.mark.parametrize("ids", [np.arange(50), np.random.default_rng(0).permutation(50) + 1000])
def test_ids_are_never_all_that_is_clustered(ids):
    frame = pd.DataFrame({"n": ids, "note": [f"note {row}" for row in range(50)]})
    with pytest.raises(ValueError, match=r"no numeric column .* n \(IDs"):
        cluster_table(frame, 2)
    assert cluster_table(frame, 2, columns="n").features == ["n"]
