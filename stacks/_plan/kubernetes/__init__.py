"""The plan of a stack on Kubernetes."""
