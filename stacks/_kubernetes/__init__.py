"""Stacks on Kubernetes: the args of each component, and how they are composed."""
