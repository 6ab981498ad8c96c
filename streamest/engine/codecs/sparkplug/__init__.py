"""Sparkplug B, version 3.0: as a host application, which reads, and as an edge node, which writes."""
