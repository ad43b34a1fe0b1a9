"""Set-up: from a repository to a certified environment."""
