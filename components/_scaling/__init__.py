"""Hands a role's count of replicas to KEDA, or to a schedule."""
