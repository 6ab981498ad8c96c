"""A soft sensor and a thermocouple alarm for a distillation column."""
