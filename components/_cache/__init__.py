"""The volume that holds the weights. It outlives every stack."""
