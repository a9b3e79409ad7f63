"""Microsoft Agent Framework has two protocols: session stores, and history providers."""
