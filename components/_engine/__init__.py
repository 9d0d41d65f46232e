"""What every platform's engine shares: roles, pods, the workload and its watch."""
