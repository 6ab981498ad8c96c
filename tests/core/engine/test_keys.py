"""All that belongs to a key can be exported, imported and dropped."""

from streamest.engine.messages import Drop
from tests.support.engines import ONE_SOURCE, Driver, line, models, stored, tags

FLEET = ONE_SOURCE.replace('"s"', '"{key}/s"')


def test_a_key_moves_to_another_engine_and_answers_as_if_it_had_stayed():
    config = FLEET + tags("air", more='max_age = "1h"') + line("x", "air")
    home, away = Driver(config), Driver(config)
    for driver in (home, away):
        driver.tag("air", 0, 20)
    home.teach("a/s")
    home.teach("b/s", gain=5)
    away.teach("a/s", gain=9)
    assert away.engine.import_key(stored(home.engine.export_key("a"))) == []
    for message in [("a/s", {"t": 19, "x": 5, "y": 10}), ("a/s", {"t": 20, "x": 3}, 20)]:
        assert away.send(*message) == home.send(*message)
    assert away.wait_until(99) == [answer for answer in home.wait_until(99) if answer["topic"].endswith("/a")]


def test_a_dropped_key_leaves_nothing_and_frees_its_place():
    driver = Driver("max_keys = 1\n" + FLEET + tags("air") + line("x", "air@1s", name="f") + line("x"))
    driver.teach("a/s")
    assert driver.engine.refuses_keys
    driver.engine.apply(Drop("a", driver.engine.now))
    assert (driver.engine.keys, models(driver.engine), driver.engine.refuses_keys) == ([], {}, False)
    assert driver.tag("air", 30, 1) + driver.wait_until(999) == []
    assert driver.send("a/s", {"t": 0, "x": 1})[-1]["quality"] == "warming"


def test_only_a_key_that_has_learned_something_holds_a_place():
    driver = Driver("max_keys = 3\n" + FLEET + line("x"))
    driver.teach("first/s")
    for n in range(50):
        driver.send("waiting/s", {"t": n, "x": 1}, at=20 + n)
        driver.send(f"junk{n}/s", {"t": n, "x": 1}, at=20.5 + n)
        if n == 25:
            driver.restart()
    assert driver.engine.keys == ["first", "waiting", "junk49"]
    assert driver.reasons("s") == {"idle_key": 49}


def test_a_new_unit_starts_with_a_copy_of_the_model_of_the_one_that_was_taught():
    driver = Driver(FLEET + line("x", more='start_from = "lead"'))
    driver.teach("lead/s")
    (answer,) = driver.send("new/s", {"t": 0, "x": 3, "y": 60})
    assert (answer["quality"], round(answer["value"])) == ("good", 6)
    assert driver.send("lead/s", {"t": 20, "x": 3})[0]["quality"] == "good"
