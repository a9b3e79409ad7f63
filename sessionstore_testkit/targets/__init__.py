"""Turns what follows `--sessionstore` into something that builds stores."""
