"""A recipe and a stack file, from the manifests of a deployment."""
