"""A 0/1 or text target is a label, and its flips are found."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from outlier_core import check_table
from outlier_core.errors import InputError
from outlier_core.models.storage import dump_model, load_model


def applicants(n=800, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["income", "debt", "age"])
    margin = table["income"] - table["debt"] ** 2 + 0.6
    return table.assign(approved=(margin > 0).astype(int)), np.argsort(-margin.abs().to_numpy())[40:400:24]


@pytest.mark.parametrize("spelling", [{0: 0, 1: 1}, {0: False, 1: True}, {0: "refused", 1: "granted"}])
def test_flipped_labels_are_found_and_mended(spelling):
    table, rows = applicants()
    true = table["approved"].map(spelling)
    table.loc[rows, "approved"] = 1 - table["approved"][rows]
    cells = check_table(table.assign(approved=table["approved"].map(spelling)), "approved").cells
    found = cells[cells["position"].isin(rows)]
    assert len(found) >= len(rows) - 1 and len(cells) <= len(rows) + 3
    assert list(found["suggested"]) == list(true[found["position"]])


def test_a_label_whose_classes_overlap_has_its_least_likely_rows_flagged():
    table, rng = applicants(2000)[0], np.random.default_rng(1)
    flipped = rng.random(2000) < 0.02
    table["approved"] = (rng.logistic(size=2000) < 2.5 * table["income"]) ^ flipped
    flagged = check_table(table, "approved").flags["is_outlier"].to_numpy(bool)
    assert flagged.mean() < 0.04 and flagged[flipped].mean() > 0.2


def test_a_rare_class_that_is_hard_to_predict_is_not_taken_for_flips():
    table = applicants(2000)[0]
    table["approved"] = np.random.default_rng(1).logistic(size=2000) < 0.7 * table["income"] - 3
    assert check_table(table, "approved").cells.empty


def test_a_label_that_nothing_explains_is_refused_rather_than_passed():
    table = applicants()[0].assign(approved=np.random.default_rng(1).random(800) < 0.4)
    with pytest.raises(InputError, match="no other column explains"):
        check_table(table, "approved")


def test_a_saved_classifier_judges_new_rows_and_abstains_without_its_columns():
    model = load_model(dump_model(check_table(applicants()[0], "approved").model).__getitem__)
    night, rows = applicants(500, seed=1)
    night.loc[rows[0], "approved"] ^= 1
    assert model.assess(pa.table(night)).score.argmax() == rows[0]
    assert not model.assess(pa.table(night.assign(income=np.nan))).suspects.size


def test_two_columns_for_one_thing_may_differ_and_people_may_change_jobs():
    rng, person = np.random.default_rng(0), np.arange(2800) // 7
    billing = rng.choice(["France", "Spain", "Italy", "Poland"], 2800)
    shipping = np.where(rng.random(2800) < 0.04, rng.permutation(billing), billing)
    changes = np.where(rng.random(400) < 0.12, rng.integers(1, 7, 400), 7)[person]
    at_a_desk = (rng.random(400) < 0.5)[person] ^ (np.arange(2800) % 7 >= changes)
    table = {"person_id": person, "billing": billing, "shipping": shipping, "at_a_desk": at_a_desk}
    assert check_table(pd.DataFrame(table)).cells.empty
