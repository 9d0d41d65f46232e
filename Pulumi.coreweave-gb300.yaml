# Kimi K3 on CoreWeave Dedicated Inference: 16 GB300 GPUs, and no Kubernetes cluster.
# Export CW_API_TOKEN first. See docs/coreweave.md.
config:
  kimi-serving:model: kimi-k3
  kimi-serving:gpu: gb300
  kimi-serving:platform: coreweave
  # CHANGE: all three. Bucket names are global, and orgId is on the Cloud Console's Settings page.
  kimi-serving:coreweave:
    zone: US-EAST-04A
    bucket: acme-kimi-weights
    orgId: ab12cd
  # CHANGE: if the hub asks for a token, run: pulumi config set --secret hfToken
