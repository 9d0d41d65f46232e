"""What every component uses: resources, Jobs, pod parts, names and images."""
