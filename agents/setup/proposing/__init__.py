"""From facts to steps, checks and repairs."""
