"""Our own Service in front of the engine, so that the address outlives it."""
