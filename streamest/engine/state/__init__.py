"""What is stored: snapshots as parts, their bytes, recordings, and the migration from format 1."""
