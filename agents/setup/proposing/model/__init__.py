"""What a model is shown, what it may ask for, and how its answers become proposals."""
