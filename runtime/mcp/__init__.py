"""This package serves the session's tools to an MCP client."""
