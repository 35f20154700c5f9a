import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support import tiers  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run slow tests and those that need judges or downloads")


def pytest_configure(config):
    tiers.full = config.getoption("full") or tiers.in_ci()


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow"):
        tiers.full_only()


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
