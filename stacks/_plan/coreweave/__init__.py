"""The plan of a stack on CoreWeave Dedicated Inference."""
