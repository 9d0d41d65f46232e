"""Multi-node NVLink: a ComputeDomain, and the channel that its pods claim."""
