"""Async agents that answer requests through ports. Every module here is loaded."""
