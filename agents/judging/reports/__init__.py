"""This package reads each test's result from what test runners write."""
