"""Checkouts: folders and git repositories, fixed by hash."""
