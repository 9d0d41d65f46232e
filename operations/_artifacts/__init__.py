"""What a stack pulls from outside its cluster, worked out from its plan alone."""
