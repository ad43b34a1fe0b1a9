"""package.json and its scripts."""
