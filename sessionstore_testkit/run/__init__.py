"""The kit's dealings with pytest: settings, collection, failure text and the summary."""
