"""From a container to facts: what exists, what the runner lists, and what is missing."""
