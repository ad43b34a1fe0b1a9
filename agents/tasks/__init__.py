"""Validation: from a fix or a bug report to a task whose tests fail without the fix."""
