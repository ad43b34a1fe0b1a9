"""This package turns evidence into verdicts. It reads reports, counts tests and guards against tampering."""
