"""Pulls the engine's images onto its nodes while the weights download."""
