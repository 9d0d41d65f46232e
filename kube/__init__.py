"""Reading a cluster: the client, the watch and diagnosis. Nothing here imports Pulumi."""

__all__: list[str] = []
