import pytest

from streamest.core.errors import UserError
from streamest_adapters.service.twins import TwinWatch


def test_an_old_status_from_a_restarted_broker_is_no_twin_but_one_that_keeps_coming_is():
    watch = TwinWatch(started=100, client_id="streamest-rig")
    for connection in (1, 1, 2, 2, 4, 5):
        watch.see(twin_started=50, connection=connection)
    with pytest.raises(UserError, match="streamest-rig"):
        watch.see(twin_started=50, connection=6)
