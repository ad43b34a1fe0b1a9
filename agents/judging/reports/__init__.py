"""Per-test results, read from what test runners write."""
