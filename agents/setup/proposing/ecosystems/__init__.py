"""One subpackage an ecosystem; each exposes `ECOSYSTEM`."""
