"""The checks of a stack on Kubernetes."""
