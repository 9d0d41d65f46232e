"""An engine alone, with no operator: a Deployment on one node, a LeaderWorkerSet on several."""
