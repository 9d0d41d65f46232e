# A 135M-parameter model on CPU. It fits kind, Docker Desktop or any other cluster.
config:
  kimi-serving:model: smollm2
  kimi-serving:gpu: cpu
