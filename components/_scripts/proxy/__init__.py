"""What runs beside nginx, and the test of the NetworkPolicy behind it."""
