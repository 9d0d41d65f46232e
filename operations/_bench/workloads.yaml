# A target's `workload` names one of these. Goals, file names and hashes are the vendor's.
agentx:
  title: AgentX
  kind: scenario
  concurrency: 32
  seconds: 1200
  leastSeconds: 900  # AIPerf refuses a shorter run of this scenario.
  timeoutSeconds: 9600
  goals: {userTokensPerSecond: 50, ttftMs: 2000}
  requests: {cpu: "4", memory: 8Gi}

chat:
  title: Chat trace
  kind: trace
  concurrency: 24
  timeoutSeconds: 86400
  inputTokens: 8000
  outputTokens: 1000
  goals: {userTokensPerSecond: 50}
  requests: {cpu: "4", memory: 8Gi}
  traceFolder: &traces https://media.githubusercontent.com/media/ai-dynamo/dynamo/66a95d5aa3b5d238fd94b6f8243c4e479cb7242c/recipes/kimi-k2.6/perf/traces
  publishedSubset: "15"
  traces:
    full: {file: 8k_1k_70kv_chat_new_noschedule.jsonl}
    "30": {file: 8k_1k_70kv_chat_new_noschedule_short_30perc.jsonl}
    "15":
      file: 8k_1k_70kv_chat_new_noschedule_short_15perc.jsonl
      sha256: b1221bca72b69f842897f339624306a84857f1b55ea0d866525f94d9ceb9b871

agentic:
  title: Agentic trace
  kind: trace
  concurrency: 24
  timeoutSeconds: 86400
  inputTokens: 8000
  outputTokens: 1000
  goals: {userTokensPerSecond: 50}
  requests: {cpu: "4", memory: 8Gi}
  traceFolder: *traces
  publishedSubset: "15"
  traces:
    full: {file: 64k_400_90kv_agent_new_noschedule.jsonl}
    "30": {file: 64k_400_90kv_agent_new_noschedule_short_30perc.jsonl}
    "15":
      file: 64k_400_90kv_agent_new_noschedule_short_15perc.jsonl
      sha256: f20d3f2bc83dd1306cda659fbe34e7c4d85ca5497626c98bc0b1c4d2211379d0

# The two below are our own, and no vendor publishes figures for them.
synthetic:
  title: Synthetic load
  kind: synthetic
  concurrency: 16
  timeoutSeconds: 14400
  inputTokens: 1024
  outputTokens: 512
  requestsPerUser: 8
  requests: {cpu: "2", memory: 4Gi}

small:
  title: Small synthetic load
  kind: synthetic
  concurrency: 2
  timeoutSeconds: 1800
  inputTokens: 64
  outputTokens: 16
  requestsPerUser: 3
  requests: {cpu: 500m, memory: 2Gi}
