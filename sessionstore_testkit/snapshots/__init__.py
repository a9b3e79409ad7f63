"""What the contract's rules share: a client, mutators, capability probes and the model."""
