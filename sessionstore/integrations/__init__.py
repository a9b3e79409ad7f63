"""Adapters that put a reference store under an agent framework, one module each."""
