"""What `--report` writes."""
