"""The embedded cluster: a real control plane with simulated nodes, on loopback."""

__all__: list[str] = []
