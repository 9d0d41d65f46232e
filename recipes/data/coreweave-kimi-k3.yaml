# Kimi K3 on CoreWeave Dedicated Inference, from CoreWeave's tutorial.
fragments:
  coreweave-kimi-k3:
    weights:
      repo: moonshotai/Kimi-K3
      revision: c5d1dd4c428bd1ce8b88c5044f3b6ccde9e3b721
      draftRepo: Inferact/Kimi-K3-DSpark
      draftRevision: cf6b8244620e7ea4b0651d214f28e89eac75bed6
    servedModel: moonshotai/Kimi-K3
    # What CoreWeave allows the engine.
    loadTimeout: 1h
    # The tutorial sets no tool or reasoning parser, and shows only a plain completion.
    smoke: {text: true}
    speculation:
      natural:
        num_speculative_tokens: 7
        method: dspark
        attention_backend: FLASHINFER_MLA
        draft_sample_method: probabilistic
        rejection_sample_method: block
    options:
      engine: dynamo-vllm
      engineVersion: 0.27.0+crwv.1
      instanceType: gb300-4x
      # Matched to max-num-seqs.
      concurrency: 32
      capacityClasses: [on-demand]
    workers:
      gpus: 4
      nodeCount: 4
      args:
        attention-config: {mla_prefill_backend: TRTLLM_RAGGED, use_prefill_query_quantization: true}
        compilation-config: {pass_config: {fuse_allreduce_rms: false}}
        enable-expert-parallel: true
        enable-prefix-caching: true
        kv-cache-dtype: fp8
        max-model-len: 131072
        max-num-batched-tokens: 32768
        max-num-seqs: 32
        moe-backend: auto
      env: {VLLM_ALLREDUCE_USE_FLASHINFER: "1", VLLM_USE_V2_MODEL_RUNNER: "1"}

targets:
  - model: kimi-k3
    gpu: gb300
    platform: coreweave
    fragments: [coreweave-kimi-k3]
    source: docs.coreweave.com/products/inference/tutorials/deploy-kimi-k3
    validation: validated
    validationNote: CoreWeave validated this engine build, configuration and both revisions.
