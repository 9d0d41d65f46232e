"""NVIDIA NIM, without its operator: a Deployment, or a LeaderWorkerSet across nodes."""
