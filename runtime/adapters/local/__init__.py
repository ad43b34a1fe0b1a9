"""The sandbox port without Docker: a scratch Debian root, entered with chroot. It isolates nothing."""
