"""This package turns a tree into the knowledge graph, stores it, and answers questions from it."""
