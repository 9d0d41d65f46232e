# Kimi-K3.1-Pro on NVIDIA Dynamo: two prefill workers and one decode worker on six GB300 nodes
# of one NVLink domain.
config:
  kimi-serving:model: kimi-k3.1-pro
  kimi-serving:gpu: gb300
  kimi-serving:topology: disaggregated
  # CHANGE: a ReadWriteMany storage class of your cluster (kubectl get storageclass).
  kimi-serving:cache:
    storageClass: shared-nvme
  # CHANGE: where the nodes' NVIDIA driver is: / if the host installs it, /run/nvidia/driver
  # under the GPU Operator, /home/kubernetes/bin/nvidia on GKE.
  kimi-serving:operators:
    dra:
      values:
        nvidiaDriverRoot: /run/nvidia/driver
  # CHANGE: the repository is gated. Run: pulumi config set --secret hfToken
  # A stopping worker finishes its streams. With spare GPUs, blueGreen avoids every outage.
  kimi-serving:rollout: {strategy: rolling, drain: 10m, protect: true}
