"""Clean the training rows only, and compare a model's test error with and without that.

Run: python deployments/train_with_cleaning.py
"""

import pandas as pd
from prefect import flow
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import train_test_split

from prefect_outliers.flows.demo import deliveries
from prefect_outliers.tasks import drop_outliers

FEATURES = ["depot", "service", "weight_kg", "distance_km", "fragile"]


def error_on_test_rows(train: pd.DataFrame, test: pd.DataFrame) -> float:
    model = HistGradientBoostingRegressor(random_state=0).fit(train[FEATURES], train["price"])
    return mean_absolute_error(test["price"], model.predict(test[FEATURES]))


@flow(log_prints=True)
def train_with_cleaning() -> None:
    # The table is loaded inside the flow: as a flow's parameter, Prefect would store every cell of it.
    table, _ = deliveries(n_rows=8_000, error_share=0.03)
    data = table.to_pandas(strings_to_categorical=True).dropna(subset="price")
    train, test = train_test_split(data, random_state=0)

    # The test rows keep their errors: cleaning them would flatter the model.
    cleaned = drop_outliers(train, "price")

    print(f"Test error (MAE) without cleaning: {error_on_test_rows(train, test):.2f}")
    print(f"Test error (MAE) with cleaning:    {error_on_test_rows(cleaned, test):.2f}")


if __name__ == "__main__":
    train_with_cleaning()
