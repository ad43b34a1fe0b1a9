"""This package asks a container what exists, what the runner lists and what is missing."""
