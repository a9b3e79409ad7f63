"""What the drivers for database servers and cloud services share."""

NAMESPACE = "sessionstore:"
"""Begins every key in a cloud table, so that other programs' records there are never met."""
