"""A flow of your own, from Parquet to validated flags, with a task of yours between the steps.

Run: python deployments/own_flow.py
"""

from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from prefect_outliers import tasks
from prefect_outliers.flows.demo import deliveries, write_once


# A fitting holds cell values: NO_CACHE keeps Prefect from hashing it.
@task(cache_policy=NO_CACHE)
def require_feature(fitting, column: str) -> None:
    """Stop before anything is written if the price no longer follows a column that it should."""
    used = fitting.fit.model.selected_features
    print(f"The price depends on {', '.join(used)}.")
    if column not in used:
        raise ValueError(f"The price does not depend on {column}.")


@flow(log_prints=True)
def check_deliveries(source: str, out: str) -> dict:
    with tasks.plan(source, out, target="price", split=True) as run:
        fitting = tasks.sample(run)
        fitting = tasks.screen_candidates(fitting)
        fitting = tasks.repeat_ensemble(fitting)
        fitting = tasks.fit_penalized(fitting)
        fitting = tasks.refit_on_normal(fitting)
        require_feature(fitting, "weight_kg")
        scores = tasks.score(fitting)
        draft = tasks.write(scores)
        draft = tasks.validate(draft)
        draft = tasks.report(draft)
        return tasks.publish(draft)


if __name__ == "__main__":
    folder = Path("own-flow-output")
    write_once(deliveries()[0], folder / "deliveries.parquet")
    check_deliveries(str(folder / "deliveries.parquet"), str(folder / "checked"))
