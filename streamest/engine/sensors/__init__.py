"""From decoded samples to readings that can be relied on. What is true of a sensor is judged here, once."""
