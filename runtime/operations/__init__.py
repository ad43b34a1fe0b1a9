"""One function for each thing that a user can do. The CLI, the Python API and MCP all call these."""
