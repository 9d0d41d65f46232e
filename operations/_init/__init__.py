"""A first stack file, from flags and from what the cluster has."""
