"""The demo: an embedded broker, a simulated robot and plant, the real service, and a live view."""
