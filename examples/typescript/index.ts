import * as kimi from "@pulumi/kimi-serving";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();

const chat = new kimi.KimiServing("chat", {
  model: "smollm2",
  gpu: "cpu",
  apiKeys: { web: config.requireSecret("apiKey") },
  weights: { mirror: config.get("mirror") },
  workers: { replicas: 1, env: { OLLAMA_CONTEXT_LENGTH: 2048 } },
});

export const endpoint = chat.endpoint;
export const model = chat.servedModel;
