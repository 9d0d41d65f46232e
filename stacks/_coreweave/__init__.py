"""A stack on CoreWeave Dedicated Inference: its plan, its checks and its components."""
