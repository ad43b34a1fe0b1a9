"""This package holds the adapters for model providers and web search."""
