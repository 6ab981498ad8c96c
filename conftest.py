from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.brokers import TestBroker

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture
def real_data():
    """A folder of other people's measurements, which their licences keep out of this repository."""
    folder = Path(__file__).parents[1] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return folder


@pytest.fixture
def broker(tmp_path):
    with TestBroker(tmp_path) as running:
        yield running


@pytest.fixture
def broker_url(broker):
    return broker.url
