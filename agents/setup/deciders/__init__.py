"""Pure functions from (run, event) to new events. Every module here is loaded."""
