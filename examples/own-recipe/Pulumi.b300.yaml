config:
  kimi-serving:model: kimi-k3.1-pro
  kimi-serving:gpu: b300
  kimi-serving:platform: dynamo
  kimi-serving:recipes: [b300-dynamo.yaml]
  kimi-serving:cache: {storageClass: shared-nvme}
