"""Seeded simulated plants, sensor faults, and a rig that runs the real engine on a virtual clock."""
