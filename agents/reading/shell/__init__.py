"""The one reader of shell, on tree-sitter. Nothing is ever run."""
