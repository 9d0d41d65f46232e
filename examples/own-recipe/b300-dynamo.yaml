# Kimi-K3.1-Pro on one B300 node with Dynamo: the GB300 recipe, less NVLink between nodes.
fragments:
  b300-dynamo:
    workers:
      gpus: 8
      nodeCount: 1
      env: {NCCL_MNNVL_ENABLE: "0"}
      resources: {requests: {cpu: 16, memory: 700Gi}}

targets:
  - model: kimi-k3.1-pro
    gpu: b300
    platform: dynamo
    fragments: [k3.1, k3.1-vllm, k3.1-gb300, k3.1-gb300-vllm, k3.1-gb300-vllm-agg, b300-dynamo]
    validationNote: It is in NVIDIA's repository, and not on their page.
