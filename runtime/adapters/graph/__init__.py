"""The knowledge graph: how a tree becomes nodes and edges, where they are kept, and how they are asked."""
