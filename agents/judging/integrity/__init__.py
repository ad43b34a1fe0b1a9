"""Repair changes the environment, never the project or the way it is judged."""
