"""The contract: what a store holds, raises and must do. It depends on nothing else here."""
