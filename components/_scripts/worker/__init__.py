"""What runs in a worker's pod, fetches its files or sets its count."""
