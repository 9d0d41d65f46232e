# Every optional key that reaches a pod, a claim or a Service, for record.py.
# Each stack is built up entry by entry, and keeps those that the release accepts for the target.
rolling:
  - {name: chat, namespace: ml, servedModel: kimi, loadTimeout: 3h}
  - cache: {name: weights, size: 9Ti, storageClass: shared, user: 1234}
  - cache: {kernels: true}
  - weights: {checkAtStart: true}
  - weights: {loader: parallel}
  - weights: {revision: v2}
  - weights: {draftRevision: v3}
  - jobs: {image: "example.com/python:3.13"}
  - images: {defaultRegistry: docker.io, pullSecrets: [mirror]}
  - rollout: {strategy: rolling, drain: 5m}
  - rollout: {protect: true}
  - workers:
      labels: {team: ml}
      nodes: [a, b, c, d]
      resources: {requests: {cpu: "3"}}
  - workers: {annotations: {example.com/note: kept}}
  - workers: {rdma: {resource: rdma/ib, count: 8}}
  - workers: {rdma: {gidIndex: 3, libionic: false}}
  - prefill: {env: {SIDE: prefill}}
  - decode: {env: {SIDE: decode}}
  - frontend: {replicas: 2, env: {SIDE: frontend}, nodeSelector: {example.com/pool: cpu}}
  - kvd: {memory: 16Gi, size: 100Gi, storageClass: local}
  - dynamo: {queue: ml}
  - dynamo: {clique: rack.1}
  - nim: {sharedMemory: 8Gi, primaryAddress: 192.0.2.1}
  - nim: {sharedMemory: 8Gi}
  - expose: {type: loadBalancer, apiKeySecret: keys, tls: false}
  - networkPolicy: {clients: [agents]}
blueGreen:
  - cache: {type: existing, claim: mine, kernels: true}
  - weights: {source: /runs/final, revision: final, checkAtStart: true}
  - weights: {draftSource: /runs/draft, draftRevision: draft}
  - rollout: {strategy: blueGreen, drain: 2m}
  - apiKeys: {secure: "v1:not-decrypted"}
  - canary: {weight: 10, workers: {env: {TRACK: canary}}}
autoscaled:
  - weights: {repo: example/tuned, source: "s3://weights/tuned", revision: v1, size: 100Gi}
  - speculation: none
  - monitoring: {namespace: monitoring}
  - workers: {autoscaling: {min: 1, max: 3, requests: 8}}
  - operators: {dynamo: {namespace: operators}}
