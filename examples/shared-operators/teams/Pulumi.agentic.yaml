config:
  kimi-serving:model: kimi-k2.6
  kimi-serving:gpu: b200
  kimi-serving:variant: agentic
  kimi-serving:namespace: teams
  kimi-serving:cache: {storageClass: shared-nvme}
  kimi-serving:operators:
    dynamo: {install: false}
