"""A first config from sample data: find its signals, guess what to estimate, and write that as TOML."""
