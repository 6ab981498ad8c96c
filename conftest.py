import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.brokers import any_broker
from tests.support.seeds import shift_seeds

if shift := int(os.environ.get("STREAMEST_SEED", 0)):
    shift_seeds(shift)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture
def real_data():
    """A folder of other people's measurements, which their licences keep out of this repository."""
    folder = Path(os.environ.get("STREAMEST_DATA", Path(__file__).parents[1] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("STREAMEST_DATA names no folder of real data sets")
    return folder


@pytest.fixture
def broker(tmp_path):
    with any_broker(tmp_path) as running:
        yield running


@pytest.fixture
def broker_url(broker):
    return broker.url
