"""Generated feeds with the honest surprises of their trades: promotions, month ends, releases, holidays."""

import numpy as np
import pandas as pd

DAYS = pd.date_range("2025-10-06", periods=120)  # from a Monday, over Christmas and four month ends


def _nights(table: pd.DataFrame, key: str | pd.Series) -> list[pd.DataFrame]:
    return [night.reset_index(drop=True) for _, night in table.groupby(key)]


def _named(prefix: str, numbers: np.ndarray) -> np.ndarray:
    return np.char.add(prefix, numbers.astype(str))


def _days_of_rows(rng: np.random.Generator, usual: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(usual)), rng.poisson(usual * rng.lognormal(0, 0.07, len(usual))))


def _times(rng: np.random.Generator, days: pd.DatetimeIndex, first: int, last: int) -> pd.DatetimeIndex:
    return days + pd.to_timedelta(rng.integers(first * 3600, last * 3600, len(days)), "s")


def _drawn(rng: np.random.Generator, weights: np.ndarray, n: int) -> np.ndarray:
    return rng.choice(len(weights), n, p=np.divide(weights, np.sum(weights)))


def grocer() -> list[pd.DataFrame]:
    """Till lines. Each week some products are a fifth to a half off, and each Friday all the fish is."""
    rng = np.random.default_rng(21)
    week = np.array([0.8, 0.8, 0.9, 1, 1.3, 1.6, 0.6])[DAYS.day_of_week]
    day = _days_of_rows(rng, 2500 * week * np.where((DAYS.month == 12) & (DAYS.day // 5 == 4), 1.6, 1))
    n = len(day)
    product, store = _drawn(rng, rng.lognormal(0, 1, 150), n), _drawn(rng, rng.uniform(1, 3, 8), n)
    off = np.where(rng.random((18, 150)) < 0.08, rng.choice([0.2, 0.3, 0.5], (18, 150)), 0)[day // 7, product]
    off = np.where((product % 6 == 0) & (DAYS.day_of_week[day] == 4), 0.3, off)
    price = (rng.lognormal(1, 0.7, 150)[product] * 1.02 ** ((day + product) // 45) * (1 - off)).round(2)
    quantity = 1 + rng.poisson(0.6 + 2 * off)
    table = pd.DataFrame(
        {
            "sold_at": _times(rng, DAYS[day], 8, 21),
            "store": _named("s", store),
            "aisle": np.array(["fish", "dairy", "bakery", "fruit", "drinks", "home"])[product % 6],
            "product": _named("p", product),
            "quantity": quantity,
            "price": price,
            "total": (price * quantity).round(2),
            "kilos": (rng.lognormal(-0.7, 0.6, 150)[product] * quantity * rng.lognormal(0, 0.02, n)).round(3),
            "member": rng.random(n) < 0.5,
        }
    )
    table = table[(product < 110 + day // 3) & (store < 6 + day // 50)].sort_values("sold_at")
    return _nights(table, table["sold_at"].dt.normalize())


def ledger() -> list[pd.DataFrame]:
    """A bank's postings. Salaries come on the 25th, and interest and flat fees at the month's end."""
    rng = np.random.default_rng(22)
    usual = np.outer(np.where(DAYS.day_of_week > 4, 0.6, 1), [700, 300, 150, 5, 0, 4])
    usual[DAYS.day == 25, 3], usual[DAYS.is_month_end, 4:] = 600, (900, 500)
    day, kind = np.divmod(_days_of_rows(rng, usual.ravel()), 6)
    n, account = len(day), rng.integers(3000, size=len(day))
    size, spread = np.array([[-25, -150, -65, 2400, 1.6, -4.5], [1, 1, 0.6, 0.3, 1, 0]])[:, kind]
    amount = (size * rng.lognormal(0, spread)).round(2)
    before = (rng.lognormal(8, 1, 3000)[account] * rng.lognormal(0, 0.2, n)).round(2)
    table = pd.DataFrame(
        {
            "posting": np.arange(n) + 10**7,
            "booked": DAYS[day],
            "branch": 10 + account % 6,
            "type": np.array(["card", "transfer", "cash", "salary", "interest", "fee"])[kind],
            "payee": pd.Series(_named("m", rng.integers(200, size=n))).where(kind < 3),
            "amount": amount,
            "balance_before": before,
            "balance_after": (before + amount).round(2),
        }
    )
    table = table.iloc[np.argsort(np.where(kind < 3, rng.random(n), kind))]  # batches come last
    return _nights(table, "booked")


def freezers() -> list[pd.DataFrame]:
    """Ten loggers, whose batteries run down and are changed, and whose firmware is updated."""
    rng = np.random.default_rng(23)
    day, logger, tick = (axis.ravel() for axis in np.indices((120, 10, 72)))
    n, is_open = len(day), rng.random(len(day)) < 0.06
    room = 19 + 3 * np.cos(day / 30) + rng.normal(0, 1, 120)[day] - 2 * np.cos(tick * np.pi / 36)
    inside = (
        np.where(logger < 6, -19, 4) + 0.8 * np.sin(tick + logger) + 2.5 * is_open + rng.normal(0, 0.3, n)
    )
    table = pd.DataFrame(
        {
            "at": DAYS[day] + pd.to_timedelta(20 * tick, "min"),
            "logger": _named("f", logger),
            "firmware": _named("2.", (day + 2 * logger) // 55),
            "inside": inside.round(1),
            "room": (room + rng.normal(0, 0.2, n)).round(1),
            "watts": (20 + 3 * (room - inside) * rng.lognormal(0, 0.05, n)).round(1),
            "battery": (100 - (day + tick / 72 + 9 * logger) % 85).round(),
            "signal_dbm": (-50 - 3 * logger + rng.normal(0, 3, n)).round(),
            "door_open": is_open,
        }
    )
    return _nights(table, table["at"].dt.normalize())


def payroll() -> list[pd.DataFrame]:
    """Monthly, with a rise each April, a bonus each December, and people who join and leave."""
    rng, months = np.random.default_rng(24), pd.date_range("2020-01-31", periods=70, freq="ME")
    month, person = (axis.ravel() for axis in np.indices((70, 600)))
    n, grade, joined = len(month), person % 5, rng.integers(-70, 70, 600)[person]
    salary = 2200 * 1.3**grade * rng.lognormal(0, 0.08, 600)[person] * 1.04 ** ((month + 9) // 12)
    overtime = rng.poisson(8, n) * (rng.random(n) < 0.3)
    bonus = np.where(months.month[month] == 12, salary / 2, 0) + 300 * (rng.random(n) < 0.02)
    gross = (salary * (1 + overtime / 120) + bonus).round(2)
    tax = (0.2 * (gross - 1000) + 0.2 * np.maximum(gross - 4200, 0)).round(2)
    table = pd.DataFrame(
        {
            "paid": months[month],
            "employee": _named("e", person),
            "office": np.array(["Leeds", "Cork", "Lyon", "Graz"])[person // 5 % 4],
            "grade": _named("g", grade),
            "salary": salary.round(2),
            "overtime": overtime,
            "bonus": bonus.round(2),
            "gross": gross,
            "tax": tax,
            "net": (gross - tax).round(2),
        }
    )
    return _nights(table[(joined <= month) & (month < joined + 90)], "paid")


def requests() -> list[pd.DataFrame]:
    """A web server's log, with a release every twelve days and a crawler that comes on Mondays."""
    rng = np.random.default_rng(25)
    day = _days_of_rows(rng, 20_000 * 1.004 ** np.arange(70) * np.where(DAYS.day_of_week[:70] > 4, 0.6, 1))
    n, path = len(day), _drawn(rng, 1 / np.arange(1, 41), len(day))
    status = np.array([200, 304, 404, 500])[_drawn(rng, np.array([88, 8, 3, 1]), n)]
    size = rng.lognormal(rng.normal(9, 1.2, 40)[path], 0.2) * (status == 200) + 300 * (status > 400)
    is_crawler = (DAYS.day_of_week[day] == 0) & (rng.random(n) < 0.1)
    table = pd.DataFrame(
        {
            "time": _times(rng, DAYS[day], 0, 24).tz_localize("UTC"),
            "host": _named("web", rng.integers(4, size=n)),
            "release": _named("v", day // 12),
            "path": _named("/page/", path),
            "agent": np.where(is_crawler, "crawler", rng.choice(["chrome", "safari", "firefox"], n)),
            "status": status,
            "bytes": size.round().astype(int),
            "millis": ((8 + size / 900) * rng.lognormal(rng.normal(0, 0.06, 70)[day], 0.4)).round(1),
            "cached": rng.random(n) < 0.45,
        }
    ).sort_values("time")
    return _nights(table, table["time"].dt.normalize())


def garage() -> list[pd.DataFrame]:
    """About twenty repairs a day, fewer on Saturdays and none on Sundays."""
    rng = np.random.default_rng(26)
    day = _days_of_rows(rng, np.array([24, 22, 22, 22, 26, 13, 0])[DAYS.day_of_week])
    n, job = len(day), rng.integers(4, size=len(day))
    hours = (4 * rng.lognormal(np.array([-0.5, 0.3, 0.7, 1.3])[job], 0.25)).round() / 4
    parts = rng.lognormal(np.array([3.3, 4.4, 5, 5.8])[job], 0.4).round(2)
    table = pd.DataFrame(
        {
            "invoice": _named("INV-", np.arange(n)),
            "day": DAYS[day].date,
            "bay": rng.choice(["left", "right"], n),
            "job": np.array(["oil", "brakes", "tyres", "clutch"])[job],
            "hours": hours,
            "parts": parts,
            "bill": (1.2 * (parts + hours * np.where(day > 70, 68, 65))).round(2),
            "mileage": rng.lognormal(11, 0.5, n).round(),
        }
    )
    return _nights(table, "day")


def stock() -> list[pd.DataFrame]:
    """A snapshot of three warehouses: the same items every night, most of them unchanged."""
    rng = np.random.default_rng(27)
    day, site, item = (axis.ravel() for axis in np.indices((120, 3, 250)))
    sold = rng.poisson(rng.lognormal(0, 1, 250), (120, 3, 250)).cumsum(axis=0).ravel()
    full = rng.integers(40, 400, 250)[item]
    on_hand, cost = full - (sold + 37 * site + item) % full, rng.lognormal(2.5, 1, 250).round(2)[item]
    table = pd.DataFrame(
        {
            "snapshot": DAYS[day].strftime("%Y-%m-%d"),
            "warehouse": np.array(["east", "west", "hub"])[site],
            "item": 5000 + item,
            "supplier": _named("sup", item % 12),
            "listed": pd.Timestamp("2021-03-01") + pd.to_timedelta(5 * item, "D"),
            "on_hand": on_hand,
            "cost": cost,
            "value": (on_hand * cost).round(2),
            "weight": rng.lognormal(0, 1, 250).round(2)[item],
        }
    )
    return _nights(table[item < 210 + day // 3], "snapshot")


def adverts() -> list[pd.DataFrame]:
    """Campaigns that start, stop and get new budgets, by channel and country."""
    rng = np.random.default_rng(28)
    day, campaign, country = (axis.ravel() for axis in np.indices((120, 60, 10)))
    start, channel = rng.integers(-60, 120, 60)[campaign], campaign % 3
    budget = rng.lognormal(8, 0.7, 60)[campaign] * rng.lognormal(0, 0.3, (9, 60))[day // 14, campaign]
    shown = rng.poisson(budget * rng.lognormal(0, 0.6, 10)[country] * rng.lognormal(0, 0.25, len(day)))
    clicks = rng.binomial(shown, np.array([0.04, 0.012, 0.006])[channel])
    table = pd.DataFrame(
        {
            "date": DAYS[day],
            "campaign": _named("c", campaign),
            "channel": np.array(["search", "social", "video"])[channel],
            "country": _named("n", country),
            "impressions": shown,
            "clicks": clicks,
            "spend": (clicks * np.array([0.9, 0.5, 1.4])[channel] * rng.lognormal(0, 0.12, len(day))).round(
                2
            ),
            "orders": rng.binomial(clicks, 0.03),
        }
    )
    return _nights(table[(start <= day) & (day < start + rng.integers(30, 90, 60)[campaign])], "date")


def rides() -> list[pd.DataFrame]:
    """Taxi trips, with a rise in the tariff, wet days, and tips that are known only for cards."""
    rng = np.random.default_rng(29)
    is_wet = rng.random(120) < 0.15
    day = _days_of_rows(
        rng, 900 * np.array([0.8, 0.9, 1, 1, 1.3, 1.3, 0.7])[DAYS.day_of_week] * (1 + is_wet / 4)
    )
    n, zone = len(day), rng.integers(12, size=len(day))
    km, by_card = rng.lognormal(1 + (zone == 0) * 1.8, 0.6), rng.random(n) < 0.7
    minutes = (3 + 2.2 * km**0.9) * rng.lognormal(0.15 * is_wet[day], 0.2)
    fare = (3 + 1.4 * km + 0.3 * minutes) * np.where(day > 80, 1.08, 1)
    table = pd.DataFrame(
        {
            "start": _times(rng, DAYS[day], 0, 24),
            "fleet": np.array(["amber", "city", "swift"])[_drawn(rng, np.array([2, 5, 3]), n)],
            "zone": _named("z", zone),
            "payment": np.where(by_card, "card", "cash"),
            "riders": 1 + rng.poisson(0.5, n),
            "km": km.round(2),
            "minutes": minutes.round(1),
            "fare": fare.round(2),
            "tip": np.where(by_card, (fare * rng.choice([0, 0.1, 0.15, 0.2], n)).round(2), np.nan),
        }
    )
    return _nights(table, table["start"].dt.normalize())
