"""Models of an actuator, whose y depends on where its single input has been and how fast it moves."""
