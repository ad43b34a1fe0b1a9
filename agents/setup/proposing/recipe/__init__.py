"""The project's own way to build and test, from its CI, Dockerfile, dev container, tox, nox or make."""
