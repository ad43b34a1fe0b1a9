"""The adapters behind the ports: container engines, git, GitHub, models and graph stores."""
