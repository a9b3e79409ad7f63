"""The `sessionstore` command."""

from sessionstore.cli.app import app, main

__all__ = ["app", "main"]
