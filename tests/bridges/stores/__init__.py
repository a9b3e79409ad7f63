"""For each protocol: sound stores, stores with one fault each, our adapter, the framework's own."""
