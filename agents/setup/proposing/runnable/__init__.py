"""Checks that use a project's programs as its docs say, whatever its language."""
