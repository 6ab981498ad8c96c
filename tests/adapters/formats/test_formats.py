import json
import shutil
from contextlib import closing

import pytest

from streamest.engine.state.packing import FORMAT_VERSION
from streamest_adapters.store import Store, recover
from tests.adapters.formats.make import CONFIG, HERE, answers_after


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_file_of_every_format_opens_whole_and_answers_as_it_did(version, tmp_path):
    with closing(Store(shutil.copy(HERE / f"{version}.db", tmp_path))) as store:
        engine, set_aside = recover(CONFIG, store.take_contents())
    assert set_aside == []
    expected = json.loads((HERE / f"{version}.json").read_text())
    # Sums round differently on other processors.
    assert answers_after(engine) == [pytest.approx(answer, abs=1e-4) for answer in expected]
