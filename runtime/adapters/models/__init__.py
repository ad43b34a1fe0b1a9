"""The adapters for model providers and web search."""
