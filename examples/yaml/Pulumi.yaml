name: yaml
description: KimiServing from YAML. First run `pulumi package add ../../plugin`
runtime: yaml

config:
  apiKey: {type: string, secret: true}
  mirror: {type: string, default: "https://huggingface.co"}

resources:
  chat:
    type: kimi-serving:KimiServing
    properties:
      model: smollm2
      gpu: cpu
      apiKeys: ${apiKey}
      weights:
        mirror: ${mirror}

outputs:
  endpoint: ${chat.endpoint}
  model: ${chat.servedModel}
