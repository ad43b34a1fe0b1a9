"""What a model is told of a set-up, and how its answers become proposals."""
