"""The README's and the manual's examples run, and their links lead somewhere."""

import re
import sys
import tomllib
from pathlib import Path
from types import ModuleType

import jsonschema
import pytest

from streamest.engine.config import parse_config
from streamest_adapters.schemas import json_schema

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages(test):
    return pytest.mark.parametrize(
        "page", [*filter(test, PAGES)], ids=lambda page: str(page.relative_to(ROOT))
    )


@pages(lambda page: blocks(page, "python"))
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.setitem(sys.modules, "example", ModuleType("example"))  # so that its classes pickle
    names = vars(sys.modules["example"])
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), names)
    assert any(not name.startswith("__") for name in names)


@pages(lambda page: any("[sources." in block for block in blocks(page, "toml")))
def test_configs_are_valid_and_fit_the_schema(page):
    for block in blocks(page, "toml"):
        if "[sources." in block and not re.search('"(neighbours|registers)"', block):  # those need installing
            assert parse_config(block).estimators
            jsonschema.validate(tomllib.loads(block), json_schema("config"))


@pages(bool)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
