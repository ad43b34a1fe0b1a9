"""Turning a fix or a bug report into tests that fail."""
