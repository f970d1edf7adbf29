"""The default method: its four stages as steps from one `FitState` to the next."""

from dataclasses import replace

import numpy as np

from outlier_core.numerics.transform import Transform
from outlier_core.stages import policy
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.derived import corroborated, derived_columns
from outlier_core.stages.ensemble import repeat
from outlier_core.stages.even_odds import with_even_odds
from outlier_core.stages.minorities.common_values import with_common_values, with_states
from outlier_core.stages.minorities.rules import Rule
from outlier_core.stages.minorities.search import Search
from outlier_core.stages.minorities.segments import Negated, Segmented, prediction_of, segment_numbers
from outlier_core.stages.minorities.trial import own_problem
from outlier_core.stages.minorities.units import unit_factors
from outlier_core.stages.penalized import penalize
from outlier_core.stages.refit import refit
from outlier_core.stages.scorer import Scorer
from outlier_core.stages.screening import screen
from outlier_core.stages.state import FitState, Stage


def screen_candidates(state: FitState) -> FitState:
    state = state.shuffled()
    rules: tuple[Rule, ...] = ()
    majority, settings = state, state.settings
    for search in range(state.searches, -1, -1):
        target = Transform.learn(majority.y)
        modelled = _modelled(majority, target)
        screened = screen(modelled.features, modelled.y, target, settings.seed, settings.learner == "auto")
        more = Search.of(screened, modelled.y, state).rules() if search else ()
        if not more:
            break
        rules += more
        majority = state.take(segment_numbers(rules, state.features) == 0)
    derived = derived_columns(screened, modelled.y, settings.seed) if state.thorough else set()
    state = replace(state, rules=rules, derived=derived)
    return state.after(screened, candidates=int(screened.suspects.sum()))


def repeat_ensemble(state: FitState) -> FitState:
    repeated = repeat(state.work, state.settings)
    rounds = np.zeros((len(repeated.rounds), len(state.y)), bool)
    in_majority = segment_numbers(state.rules, state.features) == 0
    rounds[:, in_majority & ~np.isin(state.y, repeated.problem.target.point_masses)] = repeated.rounds
    return state.after(repeated).with_rounds(rounds)


def fit_penalized(state: FitState) -> FitState:
    penalized = penalize(state.work, state.settings)
    return state.after(penalized, shifted=int(penalized.outliers.sum()))


def refit_on_normal(state: FitState) -> FitState:
    majority = state.take(segment_numbers(state.rules, state.features) == 0)
    scorer, verdict = _regression(majority)
    if state.searches:
        scorer, verdict = _with_late_segments(majority, scorer, verdict)
    if state.rules:
        scorer, verdict = _with_segments(state, state.rules, scorer, verdict)
    if state.derived:
        others = state.features.only(state.features.columns() - state.derived)
        second, its_verdict = _fitted(replace(state, features=others))
        scorer, verdict = corroborated(scorer, verdict, second, its_verdict, state.derived)
    if state.thorough:
        scorer = with_even_odds(scorer, verdict, state.settings.seed)
    factors = unit_factors(scorer, state.features, state.y)
    return state.after(None).concluded(scorer, verdict, unit_factors=factors).restored()


DEFAULT_STAGES: dict[str, Stage] = {
    stage.__name__: stage for stage in (screen_candidates, repeat_ensemble, fit_penalized, refit_on_normal)
}


def _modelled(state: FitState, target: Transform) -> FitState:
    return state.take(~np.isin(state.y, target.point_masses))


def _regression(state: FitState) -> tuple[Scorer, Assessment]:
    scorer, center, spread = refit(state.work, state.settings)
    rows = ~np.isin(state.y, scorer.target.point_masses)
    verdict = scorer.verdict(state.work.repeated.problem.features, state.y[rows], center, spread)
    if not rows.all():
        scorer = with_common_values(scorer, state.features, state.y, center)
        held_out, verdict = verdict, verdict.take(np.zeros(len(rows), int))
        verdict.put(rows, held_out)
        verdict.put(~rows, scorer.assess_in_pieces(state.features.take(~rows), state.y[~rows]))
    if scorer.target.coarse:
        scorer = with_states(scorer, verdict)
        verdict = scorer.verdict(state.features, state.y, verdict.center, verdict.spread)
    return scorer, verdict


def _with_late_segments(state: FitState, scorer: Scorer, verdict: Assessment) -> tuple[Scorer, Assessment]:
    """Minorities that only the finished model shows: beside a curve, or past a threshold."""
    flagged = scorer.flagged(verdict)
    errors, design = np.abs(state.y - scorer.expected(verdict)), state.work.repeated.problem.design
    search = Search(state.features, state.y, flagged, errors, prediction_of(scorer), design, state)
    if not (rules := replace(search, final=True).rules()):
        return scorer, verdict
    rest = segment_numbers(rules, state.features) == 0
    if np.mean(~rest) > policy.HARMLESS_SHARE:
        return _with_segments(state, rules, *_fitted(state.take(rest)))
    return _with_segments(state, rules, scorer, verdict.take(rest))


def _with_segments(
    state: FitState, rules: tuple[Rule, ...], majority: Scorer, its_verdict: Assessment
) -> tuple[Scorer, Assessment]:
    numbers = segment_numbers(rules, state.features)
    scorers, verdicts = [], [its_verdict]
    for number, rule in enumerate(rules, 1):
        own = state.take(numbers == number)
        features, sign, _ = own_problem(
            rule, own.features, own.y, prediction_of(majority), state.settings.seed
        )
        scorer, verdict = _fitted(replace(own, features=features, y=sign * own.y))
        scorers.append(scorer if sign > 0 else Negated(scorer))
        verdicts.append(verdict._replace(observed=own.y))
    segmented = Segmented(majority, rules, tuple(scorers), tuple(np.bincount(numbers)[1:].tolist()))
    joined = Assessment.joined([segmented.marked(*numbered) for numbered in enumerate(verdicts)])
    return segmented, joined.take(np.argsort(np.argsort(numbers, kind="stable")))


def _fitted(state: FitState) -> tuple[Scorer, Assessment]:
    """All four stages, on some of the rows or columns."""
    state = replace(state, searches=max(state.searches - 1, 0), thorough=False, origin=None)
    for stage in DEFAULT_STAGES.values():
        state = stage(state)
    assert state.scorer is not None and state.verdict is not None
    return state.scorer, state.verdict
