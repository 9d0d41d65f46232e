"""CoreWeave Dedicated Inference: a bucket, a gateway and a deployment. No Kubernetes."""
