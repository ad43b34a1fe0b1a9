"""This sandbox needs no Docker: it enters a scratch Debian root with chroot, and isolates nothing."""
