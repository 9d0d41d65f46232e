"""The simulated node: its kubelet, volumes, logs and Service listeners."""
