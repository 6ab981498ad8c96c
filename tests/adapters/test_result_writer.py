import csv
import os

import numpy as np
import polars as pl
import pytest

from streamest.core.errors import UserError
from streamest_adapters.tables import ResultWriter


def written(path, *batches):
    with ResultWriter(path) as writer:
        for batch in batches:
            writer.write(batch)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_floats_round_trip_and_no_reading_is_empty(tmp_path):
    values = np.random.default_rng(0).normal(size=1000) * 10.0 ** np.arange(-250, 250, 0.5)
    gaps = {"a": np.array([np.nan, 1]), "b": [None, np.nan]}
    rows = written(tmp_path / "out.csv", {"a": values, "b": values.tolist()}, gaps)
    assert rows[0] == ["a", "b"]
    assert [float(a) for a, _ in rows[1:-2]] == values.tolist()
    assert rows[-2:] == [["", ""], ["1.0", ""]]


@pytest.mark.parametrize(
    "kind", [list, np.array, pl.Series, lambda texts: pl.Series(texts, dtype=pl.Enum(texts))]
)
def test_text_stays_text_and_numbers_stay_numbers(tmp_path, kind):
    risky, safe = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-inf"], ["-1.5", 'a,"b"\nc', "é"]
    rows = written(tmp_path / "out.csv", {"=name": kind(risky + safe)})
    assert [cell for (cell,) in rows] == ["'=name", *(f"'{text}" for text in risky), *safe]


def test_a_failed_run_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), ResultWriter(path) as writer:
        writer.write({"a": [1]})
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with ResultWriter(pipe) as writer:
            writer.write({"a": [1]})
        assert reader.read() == b"a\n1\n"
    assert pipe.is_fifo()


def test_a_missing_folder(tmp_path):
    with pytest.raises(UserError, match="cannot write"):
        written(tmp_path / "absent" / "out.csv")


def test_a_write_that_fails_is_explained(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(UserError, match=r"cannot write .*Broken pipe"), ResultWriter(pipe) as writer:
        os.close(reader)
        writer.write({"a": [1]})
