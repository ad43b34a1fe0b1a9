"""Serving the session's tools to an outside agent."""
