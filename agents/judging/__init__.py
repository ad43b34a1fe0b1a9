"""From evidence to verdicts: reports, counts and integrity."""
