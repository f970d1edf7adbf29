"""The steps as plain functions, called in and out of order."""

import pytest
from tables.support import request

from outlier_core.errors import InputError
from outlier_core.run import steps
from outlier_core.settings import STAGES


def test_a_step_out_of_order_says_what_it_takes(source, out):
    with steps.plan(request(source, out)) as plan:
        study = steps.sample(plan)
        with pytest.raises(InputError, match="result of repeat_ensemble, and was given that of sample"):
            steps.stage("fit_penalized", study)
        for unfinished in (plan, study):
            with pytest.raises(InputError, match="result of refit_on_normal"):
                steps.score(unfinished)
        with pytest.raises(InputError, match="was given a str"):
            steps.write("scores")
        for name in STAGES:
            study = steps.stage(name, study)
        with pytest.raises(InputError, match="publish takes the result of report or validate"):
            steps.publish(steps.write(steps.score(study)))

    with pytest.raises(InputError, match="inside the block"):
        steps.score(study)
    assert not out.exists()
