"""The Docker adapter behind the sandbox port."""
