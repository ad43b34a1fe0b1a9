"""This package makes checkouts of folders and git repositories, each fixed by its hash."""
