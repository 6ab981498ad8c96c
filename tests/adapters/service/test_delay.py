from streamest_adapters.service.delay import QueueDelay

MILLISECOND = 10**6


def test_under_overload_the_wait_in_the_brokers_queue_is_known():
    """Two messages a millisecond join a queue that serves one."""
    queue, now, errors = [], 0, []
    delay = QueueDelay(lambda sent: queue.append(("probe", sent)))
    delay.keep_probing(now := 1000 * MILLISECOND)
    for _ in range(4000):
        queue += [("sample", now)] * 2
        now += MILLISECOND
        while (head := queue.pop(0))[0] == "probe":
            delay.returned(head[1], now)
        errors.append(now - head[1] - delay.waited(now, now))
    assert now - head[1] > 1900 * MILLISECOND
    assert 0 <= min(errors) <= max(errors) < 60 * MILLISECOND


def test_probes_that_never_return_hold_back_no_answer():
    delay = QueueDelay(lambda sent: None)
    assert {delay.waited(n * MILLISECOND, n * MILLISECOND) for n in range(1, 5000)} == {0}
