"""Parts of the calendar that are worked out from the encoded ones, when a rule or a holiday needs them."""

from collections.abc import Iterator

import numpy as np

from outlier_core.columns.features import Features, Key
from outlier_core.columns.times import DAY

MONTHLY = ("month", "month of quarter")
YEARLY = ("date of year", "weekday of year")  # such as 25 December, and the second Monday of October
# A part of the calendar explains rows only if it comes round about twice. One stretch of time is a fault.
_LEAST_DAYS = {"hour": 2, "weekday": 13, "day of month": 59, "day of year": 700}
_DAYS_IN_MONTH, _DAYS_IN_YEAR = 30.44, 365.25
_LAST_WEEK = 25  # the day of the month on which it begins


def comes_round(key: Key, features: Features) -> bool:
    instants = features.numbers[key[0], ""]
    return bool(np.fmax.reduce(instants) - np.fmin.reduce(instants) >= _LEAST_DAYS[key[1]] * DAY)


def yearly_columns(features: Features) -> Iterator[str]:
    """The dates that span two years or so, and have every part of the day."""
    for name, part in features.numbers:
        complete = {(name, "day of month"), (name, "weekday")} <= features.numbers.keys()
        if part == "day of year" and complete and comes_round((name, part), features):
            yield name


def years_of(name: str, features: Features) -> np.ndarray:
    new_year = features.numbers[name, ""] / DAY - features.numbers[name, "day of year"]
    return np.round(new_year / _DAYS_IN_YEAR)


def numbers_of(key: Key, features: Features) -> np.ndarray:
    """Any numeric feature, encoded or worked out."""
    name, part = key
    if part not in (*MONTHLY, *YEARLY):
        return features.numbers[key]
    day = features.numbers[name, "day of month"]
    month = np.round((features.numbers[name, "day of year"] - day) / _DAYS_IN_MONTH)
    match part:
        case "month":
            return month
        case "month of quarter":
            return month % 3
        case "date of year":
            return 100 * month + day
    week = np.where(day >= _LAST_WEEK, 4, (day - 1) // 7)
    return 100 * month + 10 * week + features.numbers[name, "weekday"]
