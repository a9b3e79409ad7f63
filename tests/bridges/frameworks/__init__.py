"""Each framework's own stores as targets, and plain scripts that confirm what the kit finds."""
