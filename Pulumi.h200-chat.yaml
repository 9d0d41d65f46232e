# Kimi-K2.6 on NVIDIA Dynamo: one worker on one H200 node, with Eagle3 and LMCache.
config:
  kimi-serving:model: kimi-k2.6
  kimi-serving:gpu: h200
  kimi-serving:variant: chat
  # CHANGE: a ReadWriteMany storage class of your cluster (kubectl get storageclass).
  kimi-serving:cache:
    storageClass: shared-nvme
  # CHANGE: NVIDIA asks for a token. Run: pulumi config set --secret hfToken
  # A stopping worker finishes its streams. With spare GPUs, blueGreen avoids every outage.
  kimi-serving:rollout: {strategy: rolling, drain: 10m, protect: true}
