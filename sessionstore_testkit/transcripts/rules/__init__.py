"""The rules that message-history protocols share: one module a group."""
