"""Codecs: from a payload's bytes to samples, and back."""
