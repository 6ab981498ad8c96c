import pytest

from tests.support.services import LINE, Peer, serving, until, write_config


async def test_a_question_over_mqtt_is_answered_and_is_no_sample(broker, tmp_path):
    config = write_config(tmp_path, broker.url, LINE + "questions = true")
    async with Peer(broker.port) as peer, serving(config) as service:
        peer._client.subscribe("out/e/reply")
        await peer.teach()
        peer.send("out/e/ask", {"id": 1, "points": [1, 3]})
        reply = await until(lambda: next((message for message in peer.estimates if "id" in message), None))
        assert (reply["value"], service.status().received) == (pytest.approx([2, 6], abs=0.01), 20)
