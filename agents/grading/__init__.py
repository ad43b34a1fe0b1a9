"""Grading: whether a patch resolves a task."""
