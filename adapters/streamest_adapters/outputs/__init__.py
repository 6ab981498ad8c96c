"""The estimates in other systems' forms: `[outputs]` of a config."""
