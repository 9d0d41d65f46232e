fragments:
  smollm2:
    weights: {repo: HuggingFaceTB/SmolLM2-135M-Instruct}
    servedModel: smollm2
    namespace: kimi-serving-dev
    loadTimeout: 15m
    cacheAccess: ReadWriteOnce
    smoke: {text: true, streaming: true}
    workers:
      image: ollama/ollama:0.24.0
      command: [ollama, serve]
      env: {OLLAMA_NO_CLOUD: "1", OLLAMA_KEEP_ALIVE: "-1"}
      resources:
        requests: {cpu: 500m, memory: 1Gi}
        limits: {memory: 2Gi}

targets:
  - model: smollm2
    gpu: cpu
    platform: kubernetes
    engine: ollama
    fragments: [smollm2]
    source: this project
    validation: validated
    validationNote: Runs on the embedded cluster in this project's tests.
