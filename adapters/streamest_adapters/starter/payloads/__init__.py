"""Recognising payloads: their format, their signals, and what tells devices apart."""
