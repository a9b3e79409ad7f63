"""The machinery that rules are written with. It knows nothing of any store's protocol."""
