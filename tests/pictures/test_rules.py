import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kentroid import cluster_table
from kentroid.report import page
from kentroid.report.rules import roundest, simple_rules


def households(n):
    """Three kinds: the poorer, and the richer with and without children."""
    rng, kind = np.random.default_rng(0), np.arange(n) % 3
    income = np.where(kind == 0, rng.uniform(20_000, 45_000, n), rng.uniform(75_000, 99_000, n)).round()
    children = np.where(kind == 1, 0, np.where(kind == 2, 4, rng.choice([0, 1, 2], n)))
    return pd.DataFrame({"income": income, "children": children})


def picked_by(rule, frame):
    met = [(frame.iloc[:, each.feature] > each.limit) == each.above for each in rule.conditions]
    return np.all(met, axis=0)


def test_a_rule_is_short_round_and_in_the_files_units():
    result = cluster_table(households(600), 3, columns="income,children")
    rules = simple_rules(result, [0, 1, 2]).of_cluster
    assert rules[result.labels[0]].phrases == ["income at most 60,000"]
    assert rules[result.labels[1]].phrases == ["income over 60,000", "children is 0"]
    assert rules[result.labels[2]].phrases == ["children is 4"]
    assert {(rule.right, rule.found) for rule in rules.values()} == {(1, 1)}


@pytest.mark.parametrize("log", ["none", "visits"])
def test_the_shares_are_what_the_rule_gives_on_the_file(log):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"visits": rng.poisson(4, 700), "age": rng.integers(18, 80, 700), "score": rng.random(700)})
    result = cluster_table(frame, 5, log=log, keep_outliers=True)
    rules = simple_rules(result, list(range(5)))
    assert not rules.held_out
    for cluster, rule in rules.of_cluster.items():
        picks, members = picked_by(rule, frame), result.labels == cluster
        assert len(rule.conditions) <= 3
        assert (rule.right, rule.found) == pytest.approx((members[picks].mean(), picks[members].mean()))
        assert min(rule.right, rule.found) > 0.5


def test_with_many_rows_a_rule_is_tested_on_others():
    # These labels are noise, so a rule can look good only on the rows that it was made from.
    rng = np.random.default_rng(0)
    result = cluster_table(rng.normal(size=(1200, 30)), 20)
    rng.shuffle(result.labels)
    rules = simple_rules(result, list(range(20)))
    assert (rules.held_out, rules.n_tested) == (True, 600)
    assert np.mean([rule.right for rule in rules.of_cluster.values() if rule]) == pytest.approx(1 / 20, abs=0.03)


def test_a_sample_that_favours_a_small_cluster_does_not_flatter_its_rule():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(800_000, 2))
    values[:4000] += 2.5
    frame = pd.DataFrame(values, columns=["a", "b"])
    result = cluster_table(frame, 2, keep_outliers=True)
    result.labels[:] = np.arange(len(frame)) < 4000
    rule = simple_rules(result, [1]).of_cluster[1]
    picks = picked_by(rule, frame)
    assert rule.right == pytest.approx(picks[:4000].sum() / picks.sum(), abs=0.05)


def test_rows_with_gaps_are_left_out():
    frame = households(600)
    frame.loc[:59, "income"] = np.nan
    assert simple_rules(cluster_table(frame, 3, columns="income,children"), [0]).n_tested == 540


def test_shapes_get_no_rules_since_their_units_are_not_the_files():
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 9, (90, 5)), columns=list("abcde"))
    assert "Simple rules" in page.render(cluster_table(frame, 3))
    assert "Simple rules" not in page.render(cluster_table(frame, 3, scale="rows"))


def test_levels_and_flags_are_said_in_words():
    kind = np.arange(120) % 3
    frame = pd.DataFrame({"plan": np.where(kind == 0, "basic", "gold"), "member": (kind == 1).astype(int)})
    result = cluster_table(frame, 3, columns="plan,member")
    rules = simple_rules(result, [0, 1, 2]).of_cluster
    assert rules[result.labels[0]].phrases in (["plan is basic"], ["plan is not gold"])
    assert rules[result.labels[1]].phrases == ["member is yes"]


def test_a_rating_keeps_its_words():
    answers = ["strongly disagree", "disagree", "agree", "strongly agree"] * 30
    result = cluster_table(pd.DataFrame({"service": answers}), 2)
    rules = simple_rules(result, [0, 1]).of_cluster
    assert rules[result.labels[2]].phrases == ["service is agree or strongly agree"]


@given(st.lists(st.floats(-1e15, 1e15), min_size=2, max_size=2, unique=True))
def test_a_limit_parts_its_two_values(pair):
    low, high = sorted(pair)
    assert low <= roundest(low, high) < high


def test_limits_are_round():
    assert [roundest(*pair) for pair in [(45_120, 74_980), (2, 3), (0.123, 0.127), (-3, 8)]] == [60_000, 2, 0.125, 0]
