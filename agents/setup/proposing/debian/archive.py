"""Debian's archive, which has the releases that the mirrors have dropped."""

ARCHIVE = "http://archive.debian.org"


def update_or_archive(release: str) -> str:
    """Returns bash that updates apt's lists. Apt fails only if a mirror answers and lacks them."""
    return f"""\
apt-get update || {{  # Mirrors drop a release once its support has ended.
  rm -f /etc/apt/sources.list.d/debian.sources
  printf 'deb [check-valid-until=no] {ARCHIVE}/%s main\\n' \\
    'debian {release}' 'debian-security {release}-security' >/etc/apt/sources.list
  apt-get update
}}"""
