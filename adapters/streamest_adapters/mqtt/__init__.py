"""MQTT: two client libraries behind one small protocol, reconnection, and an embedded broker."""
