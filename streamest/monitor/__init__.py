"""Multivariate statistical process monitoring: tags with no target, judged against a sound reference."""
