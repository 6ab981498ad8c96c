"""Derived signals, conditions for learning, and estimators that feed others."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from streamest.core.errors import UserError
from tests.support.engines import ONE_SOURCE, START, Driver, line, tags

SOURCE = ONE_SOURCE.replace('["x", "y"]', '["a", "b", "y", "FIC 1.PV"]')


def rows_seen(expression, samples, more="", name="d"):
    """What the model is given for `d` at each sample (t, a, b), or the reason that it is given nothing."""
    driver, seen = Driver(f"{SOURCE}{more}\n[derived]\nd = '{expression}'\nhalf = 'a / 2'\n{line(name)}"), []
    model = driver.engine.model("e")
    model.step = lambda x, *rest, step=model.step: seen.append(x[0]) or step(x, *rest)
    for t, a, b in samples:
        *_, answer = driver.send("s", {"t": t, "a": a, "b": b, "FIC 1.PV": 7}, at=t)
        seen += [answer["reason"]] * (answer["quality"] == "stale")
    return seen


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("a / b - 2^b", 3 / 4 - 16),
        ("hypot(a, b) + log10(100) * sqrt(b)", 9),
        ("where(a > b or not b, 1, clip(a, 0, 2))", 2),
        ("(1 < a <= 3) + (a == 3 and b != 4)", 1),
        ('half * "FIC 1.PV"', 10.5),
    ],
)
def test_an_expression_has_its_usual_meaning(expression, value):
    assert rows_seen(expression, [(0, 3, 4)]) == [pytest.approx(value)]


@given(st.lists(st.tuples(st.floats(0.5, 2), st.integers(1, 9), st.integers(1, 9)), min_size=45, max_size=60))
def test_means_filters_and_rates_go_by_time_however_uneven_the_samples(steps):
    times = np.cumsum([round(step, 3) for step, _, _ in steps]).round(3)
    samples = [(t, a, b) for t, (_, a, b) in zip(times.tolist(), steps, strict=True)]
    now, ratios = times[-1], [a / b for _, a, b in samples]

    def held(t):
        return ratios[times.searchsorted(t + 1e-9) - 1]

    def integral(weight, length):
        return quad(lambda t: held(t) * weight(now - t), now - length, now, points=times, limit=200)[0]

    expected = {
        "mean(a / b, 10s)": integral(lambda age: 0.1, 10),
        'filter(a / b, "3s")': integral(lambda age: math.exp(-age / 3) / 3, 21) / (1 - math.exp(-7)),
        "rate(a / b, 5)": (ratios[-1] - held(now - 5)) / 5,
        "rate(a / b)": (ratios[-1] - ratios[-2]) / (now - times[-2]),
    }
    for expression, value in expected.items():
        assert rows_seen(expression, samples, 'max_age = "3s"')[-1] == pytest.approx(value, abs=1e-4), (
            expression
        )


def test_staleness_carries_through():
    assert rows_seen("a / b", [(0, 1, 0), (1, 1, "Bad"), (2, 1, 2)]) == [
        "d: it has no finite value",
        "b: its last reading was unreadable",
        0.5,
    ]
    samples = [(t, 5, 0) for t in range(400) if not (150 <= t < 160 or 300 <= t < 340)]
    seen = dict(
        zip((t for t, _, _ in samples), rows_seen("mean(a, 100s)", samples, 'max_age = "1min"'), strict=True)
    )
    assert "too little" in seen[70] and seen[90] == pytest.approx(5)
    seen = rows_seen("mean(a, 100s)", [(t, 5, 0) for t in [*range(200), 240]])
    assert "too little" in seen[-1]


def test_a_derived_signal_takes_a_lag():
    assert rows_seen("a + b", [(t, t, 10) for t in range(5)], name="d@2s")[2:] == [10, 11, 12]


def test_a_composite_sample_pairs_with_the_mean_over_its_collection_time():
    driver = Driver(tags("x", "y") + '[derived]\nshift = "mean(x, 8min)"\n' + line("shift"))
    x = np.random.default_rng(0).uniform(0, 9, 3000)
    for n, value in enumerate(x):
        (answer,) = driver.tag("x", START + 10 * n, value, at=10 * n)
        if n % 48 == 30 and n > 100:
            driver.tag("y", START + 10 * (n - 30), 3 * x[n - 78 : n - 30].mean(), at=10 * n)
        if n == 1500:
            driver.restart()
    assert answer["value"] == pytest.approx(3 * x[-49:-1].mean(), abs=0.01)


def test_signals_on_separate_topics_are_combined_within_their_scan():
    driver = Driver(tags("a", "b", "y") + '[derived]\nratio = "a / b"\n' + line("ratio"))
    for t, (a, b) in enumerate(np.random.default_rng(0).uniform(4, 9, (80, 2))):
        said = driver.tag("a", t, a) + driver.tag("b", t, b, at=t + 0.01)
        driver.tag("y", t, 3 * a / b, at=t + 0.02)
    assert [answer["value"] for answer in said] == [pytest.approx(3 * a / b, abs=0.01)]


def test_the_target_and_the_condition_for_learning_can_be_expressions():
    config = f"{SOURCE}[derived]\nlog_y = 'log(y)'\n" + line("a", more='learn_when = "b > 5 and a < 6"')
    driver = Driver(config.replace('target = "y"', 'target = "log_y"'))
    for t in range(70):
        a, b = t % 7, t % 10
        (answer,) = driver.send("s", {"t": t, "a": a, "b": b, "y": math.exp(a) if b > 5 else -1}, at=t)
    assert (driver.learned, answer["value"]) == (24, pytest.approx(6, abs=0.01))


@pytest.mark.parametrize("inputs", [("first", "b"), ("b", "twice")])
@pytest.mark.parametrize("topic", ["s", "{key}"])
def test_one_estimators_value_feeds_another_at_once_and_only_while_it_is_good(inputs, topic):
    first = line("a", name="first").replace('"y"', '"FIC 1.PV"')
    driver = Driver(
        SOURCE.replace('"s"', f'"{topic}"') + "[derived]\ntwice = '2 * first.value'\n" + line(*inputs) + first
    )
    for t in range(60):
        a, b = t % 7, t % 5
        measured = {"FIC 1.PV": 3 * a, "y": 3 * a + b} if t < 50 else {}
        said = driver.send("s", {"t": t, "a": a, "b": b} | measured, at=t)
        if t == 55:
            driver.restart()
    assert [(answer["t"], round(answer["value"])) for answer in said] == [(59, 3 * a), (59, 3 * a + b)]
    _, answer = driver.send("s", {"t": 60, "a": 20, "b": 1}, at=60)
    assert (answer["quality"], answer["reason"]) == ("stale", "first.value: that estimate is not good")


def test_a_model_is_set_aside_when_what_its_input_means_changes():
    config = f"{SOURCE}[derived]\nd = 'half + b'\nhalf = 'a / 2'\n{line('d')}"
    driver = Driver(config)
    driver.send("s", {"t": 0, "a": 1, "b": 1, "y": 1})
    assert driver.restart() == []
    assert [part.name for part in driver.restart(config.replace("a / 2", "a / 3"))] == ["e"]


@pytest.mark.parametrize(
    ("derived", "cause"),
    [
        ("d = '__import__(\"os\").getpid()'", "cannot hold"),
        ("d = '[a for a in b]'", "cannot hold"),
        ("d = 'a +'", "not an expression"),
        ("d = 'a / bb'", "nearest is 'b'"),
        ("d = '1 + 2'", "names no signal"),
        ("d = 'c'\nc = 'd + 1'", "d → c → d"),
        ("d = 'mean(rate(a), 1h)'", "looks back"),
        ("d = 'mean(a)'", "with a duration"),
        ("d = 'y + 1'", "give away the target"),
        ("d = 'e.value'", "its own value"),
        ("d = 'a'\na = 'b'", "its own"),
        (
            "d = 'n40'\nn0 = 'a'\n" + "".join(f"n{n + 1} = 'n{n} + n{n}'\n" for n in range(40)),
            "at most 1000 terms",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_and_no_code_can_run(derived, cause):
    with pytest.raises(UserError, match=cause):
        Driver(f"{SOURCE}[derived]\n{derived}\n{line('d')}")
