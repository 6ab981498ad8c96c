import os
import subprocess
import sys

import pytest

ENTRY = """from streamest.core.compiled import entry
from method.inner import gain
@entry
def scaled(x):
    return gain() * x
"""
INNER = "from streamest.core.compiled import kernel\n@kernel\ndef gain():\n    return {}\n"
CALL = "from method.outer import scaled; print(scaled(1), len(scaled.stats.cache_hits))"


@pytest.fixture
def call(tmp_path):
    """Runs a small method in a new process, and gives its result and the hits in its cache."""
    (tmp_path / "method").mkdir()
    (tmp_path / "method" / "__init__.py").touch()
    (tmp_path / "method" / "outer.py").write_text(ENTRY)

    def run(gain, first=""):
        (tmp_path / "method" / "inner.py").write_text(INNER.format(gain))
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": ""}
        printed = subprocess.check_output([sys.executable, "-c", first + CALL], cwd=tmp_path, env=environment)
        return tuple(map(int, printed.split()))

    return run


def test_the_cache_is_used_until_a_kernel_in_another_file_changes(call):
    assert [call(2), call(2), call(3)] == [(2, 0), (2, 1), (3, 0)]


@pytest.mark.parametrize("kind", ["nbi", "nbc"])
def test_a_file_that_a_power_cut_damaged_is_a_miss_and_is_mended(call, kind, tmp_path):
    call(2)
    (file,) = tmp_path.rglob(f"*.{kind}")
    whole = file.read_bytes()
    half = len(whole) // 2
    for damaged in (b"", whole[:half], whole[:half] + bytes(64) + whole[half + 64 :]):
        file.write_bytes(damaged)
        assert call(2) == (2, 0)
    assert call(2) == (2, 1)


def test_old_code_under_a_new_index_is_a_miss(call, tmp_path):
    call(2)
    (file,) = tmp_path.rglob("*.nbc")
    old = file.read_bytes()
    call(3)
    file.write_bytes(old)
    assert call(3) == (3, 0)


def test_an_untested_numba_is_used_plainly(call):
    untested = "import sys, numba; numba.version_info = numba.version_info._replace(short=(9, 9)); "
    untested += "sys.modules['streamest.core.numba_internals'] = None; "
    assert [call(2, untested), call(3, untested)] == [(2, 0), (3, 0)]
