import pytest

from streamest_adapters.tables import TableOptions, blocks, open_table, order


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables [1]")

    def write_and_open(text, name="data.csv", **options):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_table(folder / name, TableOptions(**options))

    return write_and_open


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 64)
    monkeypatch.setattr(order, "BLOCK_ROWS", 64)
