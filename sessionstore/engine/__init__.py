"""The storage format: one root record a session, and immutable objects under it."""
