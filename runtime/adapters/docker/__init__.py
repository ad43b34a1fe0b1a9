"""This package implements the sandbox port on Docker and Podman."""
