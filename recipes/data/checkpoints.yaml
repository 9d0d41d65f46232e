# Sizes come from public statements, not from a download. They size the cache and the
# preview's estimate; the download itself takes exact sizes from the hub.
# `gated` is set where a vendor's page asks for a token with access to the repository.
checkpoints:
  moonshotai/Kimi-K3: {gigabytes: 1560, gated: true}
  moonshotai/Kimi-K3.1-Pro: {gigabytes: 1600, gated: true}
  moonshotai/Kimi-K2.6: {gigabytes: 595, gated: true}
  nvidia/Kimi-K2.6-NVFP4: {gigabytes: 595, gated: true}
  Inferact/Kimi-K3-DSpark: {gigabytes: 7.1}
  RadixArk/Kimi-K3.1-Dflash2-Preview: {gigabytes: 5.6}
  lightseekorg/kimi-k2.6-eagle3-mla: {gigabytes: 6, gated: true}
  # The room is for the repository's ONNX exports, which not every hub lists.
  HuggingFaceTB/SmolLM2-135M-Instruct: {gigabytes: 0.272, roomGigabytes: 2}
