"""The service's engine over a table or a recording, with scores."""
