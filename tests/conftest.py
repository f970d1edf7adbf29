import os
import tempfile
from pathlib import Path

import pytest

# Set before anything imports Prefect or Great Expectations.
os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    GX_ANALYTICS_ENABLED="false",
)
os.environ.pop("PREFECT_API_URL", None)
_HOME = tempfile.TemporaryDirectory(prefix="prefect-outliers-tests-")
os.environ["PREFECT_HOME"] = str(Path(_HOME.name) / "prefect")
os.environ["XDG_CACHE_HOME"] = str(Path(_HOME.name) / "cache")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public tables, which is not part of the repository."""
    folder = Path(os.environ.get("OUTLIERS_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the public data folder {folder} is absent")
    return folder


@pytest.fixture
def no_charts(monkeypatch):
    """Drawing takes most of a small run's time, and tests/evidence looks at the charts."""
    for name in ("score_plot", "scatter_plot", "nights_plot"):
        monkeypatch.setattr(f"outlier_core.report.charts.{name}", lambda *data, **how: "data:,")
