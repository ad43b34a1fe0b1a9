"""This package reads what the user hands in: targets, project lists and settings."""
