import os
import subprocess
import sys

ENTRY = """from streamest.core.compiled import entry
from method.inner import gain
@entry
def scaled(x):
    return gain() * x
"""
INNER = "from streamest.core.compiled import kernel\n@kernel\ndef gain():\n    return {}\n"
CALL = "from method.outer import scaled; print(scaled(1), len(scaled.stats.cache_hits))"


def test_the_cache_is_used_until_a_kernel_in_another_file_changes(tmp_path):
    (tmp_path / "method").mkdir()
    (tmp_path / "method" / "__init__.py").touch()
    (tmp_path / "method" / "outer.py").write_text(ENTRY)
    printed, environment = [], os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    for gain in (2, 2, 3):
        (tmp_path / "method" / "inner.py").write_text(INNER.format(gain))
        printed.append(
            subprocess.check_output([sys.executable, "-c", CALL], cwd=tmp_path, env=environment).split()
        )
    assert printed == [[b"2", b"0"], [b"2", b"1"], [b"3", b"0"]]
