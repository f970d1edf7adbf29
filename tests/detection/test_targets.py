"""Targets that are not a plane plus normal noise."""

import numpy as np
import pytest

from detection.tables import PLANTED, Draw, finds, put, spoiled
from outlier_core import OutlierDetector

TEN = np.arange(50, 60)

CLEAN = {
    "no signal": lambda t: t.noise,
    "exact": lambda t: t.line,
    "constant": lambda t: np.full(t.n, 5.0),
    "ratings": lambda t: t.rng.choice([1, 2, 3, 4, 5], t.n, p=[0.6, 0.2, 0.1, 0.06, 0.04]),
    "two values": lambda t: 1 + (t.a + t.noise > 0),
    "long-tailed days": lambda t: np.exp(3.5 + 2 * t.noise).astype(int),
    "rare counts": lambda t: t.rng.poisson(np.exp(0.5 * t.a - 2)),
    "mostly zeros": lambda t: np.where(t.sometimes(0.6), 0, t.y),
    "claims": lambda t: np.where(t.sometimes(0.9), 0, np.exp(7 + 0.5 * t.a + t.noise)).round(2),
    "heavy tails": lambda t: t.line + t.rng.standard_t(5, t.n),
    "lopsided": lambda t: t.line + t.rng.exponential(size=t.n),
    "lognormal": lambda t: np.exp(t.y / 3),
}
DIRTY = {
    "plain": lambda t: spoiled(t.y),
    "strong signal": lambda t: spoiled(1000 * t.line + t.noise),
    "exact": lambda t: spoiled(t.line, 0.01),
    "constant": lambda t: spoiled(np.full(t.n, 5.0)),
    "offset by 1e12": lambda t: spoiled(t.y) + 1e12,
    "scaled by 1e-12": lambda t: spoiled(t.y) * 1e-12,
    "exact in float32": lambda t: spoiled(t.line, 0.01).astype(np.float32),
    "exact in cents": lambda t: spoiled((0.075 * t.line).round(2), 0.1),
    "counts": lambda t: spoiled(t.rng.poisson(np.exp(0.5 * t.a + 0.3 * t.b)), 60),
    "capped": lambda t: spoiled(np.minimum(t.y, 13), -20),
    "rarely capped": lambda t: spoiled(np.minimum(t.y, 16.5), -20),
    "floored": lambda t: spoiled(np.maximum(t.y, 8), 25),
    "fanning": lambda t: spoiled(t.line + np.exp(0.7 * t.a) * t.noise, 12 * np.exp(0.7 * t.a[PLANTED])),
    "lognormal": lambda t: spoiled(np.exp(t.line / 3 + 0.1 * t.noise), 0, 0.1),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", CLEAN)
def test_a_clean_target_is_left_alone(kind, seed):
    table = Draw(1500, seed)
    finds(table.X, CLEAN[kind](table), wrong=[])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", DIRTY)
def test_errors_are_found(kind, seed):
    table = Draw(600, seed)
    finds(table.X, DIRTY[kind](table))


@pytest.mark.parametrize("value", [-9999, 1e30, 1e300, np.inf, -np.inf])
def test_wild_values_are_flagged_and_hide_nothing(value):
    table = Draw()
    detector = finds(table.X, put(spoiled(table.y), TEN, value), [*PLANTED, *TEN])
    assert np.isfinite(detector.outlier_scores_).all()


def test_a_row_without_a_target_is_unscored_but_predicted():
    table = Draw()
    detector = finds(table.X, put(spoiled(table.y), TEN, np.nan))
    flags = detector.flags_
    assert np.flatnonzero(np.isnan(detector.outlier_scores_)).tolist() == TEN.tolist()
    assert flags["is_outlier"][TEN].isna().all() and (flags["outlier_reason"][TEN] == "missing_target").all()
    np.testing.assert_allclose(flags["outlier_expected"][TEN], table.line[TEN], atol=0.5)


def test_a_floor_is_wrong_where_the_features_predict_far_more():
    table = Draw()
    wrong = np.argsort(table.line)[-3:]
    finds(table.X, put(np.maximum(table.y - 7, 0), wrong, 0), wrong)


def test_a_placeholder_in_a_fifth_of_the_rows_is_no_part_of_the_data():
    table = Draw()
    wrong = np.flatnonzero(table.sometimes(0.2))
    finds(table.X, put(table.y + 100, wrong, 0), wrong)


def test_a_skewed_target_is_logged_and_its_range_is_in_its_own_units():
    table = Draw(1000)
    detector = finds(table.X, np.exp(table.line / 3 + 0.1 * table.noise), wrong=[])
    flags = detector.flags_
    assert detector.summary_["transform"] == "log"
    np.testing.assert_allclose(flags["outlier_expected"], np.exp(table.line / 3), rtol=0.05)
    ratios = (
        flags["outlier_high"] / flags["outlier_expected"],
        flags["outlier_expected"] / flags["outlier_low"],
    )
    np.testing.assert_allclose(*ratios, rtol=1e-3)


def test_each_kind_of_error_gets_its_reason():
    table = Draw(1000)
    X, y = table.X.copy(), 100 + table.y
    y[:8] = y[0] + 20, y[1] - 20, y[2] * 10, y[3] / 100, -9999, 77.7, 77.7, 77.7
    X.loc[8, "a"] = 40
    reasons = finds(X, y, range(9)).flags_["outlier_reason"]
    named = ["too_high", "too_low", *["power_of_ten"] * 2, *["placeholder"] * 4, "far_features"]
    assert reasons[:9].tolist() == named


def test_a_plain_shift_near_zero_is_no_slipped_decimal():
    table = Draw(3000)
    wrong = np.flatnonzero(table.sometimes(0.03))
    detector = finds(table.X, table.y - 10 + 12 * np.isin(np.arange(3000), wrong), wrong)
    assert "power_of_ten" not in detector.flags_["outlier_reason"].tolist()


def test_a_smooth_exact_rule_that_no_learner_matches_is_left_alone():
    table = Draw(6000)
    amount, rate = np.exp(9 + table.a / 2).round(-2), table.rng.choice(np.linspace(0.004, 0.025, 40), table.n)
    months = table.rng.choice([36, 60], table.n)
    instalment = (amount * rate / (1 - (1 + rate) ** -months)).round(2)
    X = table.X.assign(a=amount, b=rate, c=months)
    finds(X, spoiled(instalment, 0, 3))


def test_a_power_of_ten_is_named_only_where_chance_would_not_explain_it():
    """On holidays trade is anywhere from a twentieth to a third of the usual, so some are near a tenth."""
    table = Draw(3000)
    y, holidays, slipped = 100 + table.y, np.arange(80), np.arange(80, 84)
    y[holidays] *= np.geomspace(0.05, 0.3, 80)
    y[slipped] *= 10
    reasons = finds(table.X, y, [*holidays, *slipped]).flags_["outlier_reason"]
    assert np.flatnonzero(reasons == "power_of_ten").tolist() == slipped.tolist()


def test_slipped_decimal_points_in_a_noisy_target_do_not_pass_for_a_heavy_tail():
    table = Draw(20_000)
    y = np.exp(6 + 0.4 * table.a + 0.55 * table.noise).round(2)
    wrong = table.sometimes(0.02)
    flagged = (
        OutlierDetector()
        .fit(table.X, y * np.where(wrong, table.rng.choice([0.1, 10], table.n), 1))
        .outlier_mask_
    )
    assert 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum()) > 0.8  # F1; the errors are 4 sigmas


@pytest.mark.parametrize(("n", "most"), [(50, 0.25), (500, 0.09)])
def test_a_heavy_tail_seldom_gets_a_flag(n, most):
    tables = (Draw(n, seed) for seed in range(150))
    fits = (OutlierDetector().fit(t.X, t.line + t.rng.standard_t(5, n)) for t in tables)
    assert np.mean([fit.outlier_mask_.any() for fit in fits]) <= most


def test_errors_in_a_target_around_zero_are_not_taken_for_slips_and_leave_its_heavy_tail_alone():
    table = Draw(5000)
    wrong = table.sometimes(0.02)
    y = (
        2
        + 2 * table.a
        + 0.8 * table.rng.standard_t(5, table.n)
        + wrong * table.rng.choice([-11, 11], table.n)
    )
    finds(table.X, y, np.flatnonzero(wrong), strays=8)


def test_a_few_fractions_among_counts_do_not_hide_the_other_errors():
    rng = np.random.default_rng(0)
    visits = rng.integers(1, 400, 4000)
    orders = rng.poisson(visits * 0.02).astype(float)
    wrong = np.flatnonzero(orders > 4)[:40]
    orders[wrong] *= np.resize([10, 0.1], 40)
    flagged = OutlierDetector().fit(visits[:, None], orders).outlier_mask_
    assert flagged[wrong[::2]].all() and flagged.sum() <= 40
