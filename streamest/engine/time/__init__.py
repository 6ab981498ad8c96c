"""When a sample was taken: its stamp, its sender's clock, its age, and whether it came before."""
