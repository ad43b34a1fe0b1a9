"""Databases, a display and a browser, started inside the sandbox for the checks that need them."""
