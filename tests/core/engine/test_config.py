import pytest

from streamest.core.errors import UserError
from streamest.core.registry import METHODS, settings_class
from streamest.engine.config import Config, parse_config
from tests.support.engines import ONE_SOURCE, line

VALID = ONE_SOURCE + line("x")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[sources", "not valid TOML"),
        ("nmae = 'a'\n" + VALID, "unknown key 'nmae'; the nearest valid key is 'name'"),
        (VALID.replace("topic", "topc"), "sources.s: unknown key 'topc'; the nearest valid key is 'topic'"),
        (VALID + "windw = 5", "estimators.e: unknown key 'windw'; the nearest valid key is 'window'"),
        (VALID + "evrey = '5s'", "nearest valid key is 'every'"),
        (VALID + "window = 1", "estimators.e.window: Input should be greater"),
        (VALID.replace('"tol"', '"toll"'), "kind must be one of tracker, piecewise, tol, fuzzy"),
        (ONE_SOURCE + line("xx"), "no source has the signal 'xx'; the nearest is 'x'"),
        (ONE_SOURCE + line("x@soon"), "'soon' is not a duration"),
        (ONE_SOURCE + line("x", "y"), "only with a lag"),
        (VALID + "every = '0s'", "above zero"),
        (VALID + ONE_SOURCE.replace(".s]", ".b]"), "both have the signal 'x'"),
        (VALID.replace('"s"', '"$share/g/s"'), "split by topic"),
        (VALID.replace('"s"', '"a/#/b"'), "whole levels"),
        (VALID.replace('"s"', '"robot{key}"'), "whole levels"),
        (VALID + "publish = 'out/+'", "wildcard"),
        (VALID + "publish = 'out/{key}'", "exactly when a source"),
        (VALID.replace('"s"', '"s/{key}"') + "publish = 'out'", "exactly when a source"),
        (ONE_SOURCE + line("x", name="status"), "would both publish"),
        (VALID + "publish = 'o'\n" + line("x", name="f", more="publish = 'o'"), "would both publish"),
        (VALID.replace('"s"', '"#"'), "would read its own output"),
        (VALID.replace('"s"', '"rig/+/model"') + "publish = 'rig/e'", "would read its own output"),
        ("name = 'a/b'\n" + VALID, "goes into topics"),
        (VALID + "[broker]\nurl = 'localhost:1883'", "is not a URL"),
        (VALID + "[broker]\nca_file = 'ca.pem'", "not encrypted"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_mistake_is_named(text, expected):
    with pytest.raises(UserError) as refusal:
        parse_config(text)
    assert expected in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("broker", ["url = 'mqtt://me:hunter2@host'", "password = 'hunter2'"])
def test_a_password_in_the_file_is_refused_and_not_repeated(broker):
    with pytest.raises(UserError, match="STREAMEST_PASSWORD") as refusal:
        parse_config(f"{VALID}[broker]\n{broker}")
    assert "hunter2" not in str(refusal.value)


def test_estimators_may_be_chained_but_a_loop_must_be_meant():
    chain = (
        VALID
        + "publish = 'first'\n[sources.out]\ntopic = 'first'\nsignals = ['value']\n"
        + line("value", name="f")
    )
    parse_config(chain)
    loop = chain + "publish = 's'"
    with pytest.raises(UserError, match="own output"):
        parse_config(loop)
    assert parse_config(loop.replace('time = "t"', "feedback = true")).sources["s"].feedback


@pytest.mark.parametrize("kind", METHODS.names())
def test_every_method_is_configured_by_its_own_keys_and_survives_storage(kind):
    for example in settings_class(kind).model_json_schema()["examples"]:
        settings = settings_class(kind)(**example)
        source = {"topic": "s", "signals": ["x", "y", *settings.signals()], "max_age": "1.5ms"}
        estimator = example | {"kind": kind, "inputs": ["x"], "target": "y" * settings.has_target, "every": 2}
        config = Config(sources={"s": source}, estimators={"e": estimator})
        again = Config.model_validate_json(config.model_dump_json())
        assert again.estimators["e"].settings.model_dump() == settings.model_dump()
        assert (again.sources["s"].max_age, again.estimators["e"].every) == (1_500_000, 2 * 10**9)
