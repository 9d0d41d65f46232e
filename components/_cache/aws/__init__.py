"""EFS and FSx for Lustre on an existing EKS cluster. Only `args` is free of pulumi-aws."""
