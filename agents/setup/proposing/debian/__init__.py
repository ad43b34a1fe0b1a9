"""Debian packages, for every ecosystem: those that a repository names, and those that a failure calls for."""
