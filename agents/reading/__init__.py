"""From files to facts: manifests, CI, Dockerfiles and docs. Nothing here runs them."""
