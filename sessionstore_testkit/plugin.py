"""The pytest entry point. It imports nothing until a store is named."""
