import shutil

import pytest
from tables.support import PLANTED, detect, flagged, make_table, read, snapshot, write

from outlier_core.errors import InputError
from outlier_core.run import retries


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(home))
    return home / "prefect-outliers" / "steps"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0, 0))


@pytest.fixture(autouse=True)
def charts_only_if_asked(request):
    if not request.node.get_closest_marker("charts"):
        request.getfixturevalue("no_charts")


@pytest.fixture
def table():
    return make_table()


@pytest.fixture
def source(table, tmp_path):
    return write(table, tmp_path / "in.parquet")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="session")
def clean_run(tmp_path_factory):
    """The output of a run on the table as one plain file."""
    folder = tmp_path_factory.mktemp("clean")
    detect(write(make_table(), folder / "in.parquet"), folder / "out", split=True)
    return folder / "out"


@pytest.fixture(scope="session")
def clean_flags(clean_run):
    flags = read(clean_run / "flags")
    assert flagged(flags) == PLANTED
    return flags


@pytest.fixture
def earlier(clean_run, out):
    """Put an earlier run's output in `out`, and give its content."""
    shutil.copytree(clean_run, out)
    return snapshot(out)


@pytest.fixture
def refused(earlier, out):
    """Check that a run is refused in the given words, and leaves no trace in or beside the earlier output."""

    def check(source, *words, error=InputError, run=detect, **options):
        with pytest.raises(error) as caught:
            run(source, out=out, **options)
        for word in words:
            assert str(word) in str(caught.value)
        assert snapshot(out) == earlier
        assert not list(out.parent.glob(".out*"))
        return caught.value

    return check
