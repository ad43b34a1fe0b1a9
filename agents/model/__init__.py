"""A model's session: its tools, prompts, calls and look-ups, for any kind of run."""
