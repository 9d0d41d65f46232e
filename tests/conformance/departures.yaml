# Every way in which our objects differ from the vendors' manifests. docs/targets.md shows it.
# `manifests` is a pattern over the vendor file's name. `facts` maps a pattern over a fact's name
# to the value that ours must have; `...` is any value, and null is none.
- where: All
  manifests: "*"
  what: Our own object names and pod labels, and no Service links.
  why: The watch and the Service find pods by label. A Service named `vllm` would inject `VLLM_PORT`.
  facts: {"*abels.kimi-serving/*": ..., "*.enableServiceLinks": false}
- where: All
  manifests: "*"
  what: Pods mount a read-only view of one verified commit. Remote code is copied to a folder per pod.
  why: An unpinned revision must not move, and ranks race to fill a shared `HF_MODULES_CACHE`.
  facts:
    "*.main.mounts./models.*": null
    "*.main.mounts./models/Kimi-K3.*": ...
    "*.main.mounts./*model-cache.readOnly": true
    "*.main.env.HF_HOME": ...
    "*.main.env.HF_MODULES_CACHE": /tmp/hf_modules
- where: All
  manifests: "*"
  what: "An init container checks the weights. `weights.checkAtStart: false` removes it."
  why: A pod that restarts outside an update must not serve a file that has changed.
  facts: {"*.check-weights.*": ...}
- where: All, on your own storage or from a folder
  manifests: "*"
  what: A `postStart` hook checks the weights too.
  why: Your files are hard-linked, and a container that restarts runs no init container.
  facts: {"*.main.lifecycle.postStart.*": ..., "*.main.mounts./check-weights/*": ...}
- where: All
  manifests: "*"
  what: A `preStop` hook, the grace period and the platform's own timeouts follow `rollout.drain`.
  why: A stopping pod would cut its streams. `rollout.drain` at 0 leaves them as published.
  facts:
    "*.main.lifecycle.preStop.*": ...
    "*.terminationGracePeriodSeconds": 660
    "*.main.env.DYN_HTTP_GRACEFUL_SHUTDOWN_TIMEOUT_SECS": "600"
    "*.main.env.DYN_WORKER_SHUTDOWN_TOTAL_TIMEOUT_SECS": "655"
    "*.main.env.INFERA_DRAIN_TIMEOUT": "600"
- where: All
  manifests: "*"
  what: "`loadTimeout` sets the engine's timeout and a startup probe."
  why: AMD's probe gives up at 20 minutes, and a load from NFS takes up to 95.
  facts:
    "*.main.startupProbe.*": ...
    "*.main.env.INFERA_ENGINE_READY_TIMEOUT": ...
    "*.main.env.VLLM_ENGINE_READY_TIMEOUT_S": ...
    "*.main.env.SGLANG_UNBALANCED_MODEL_LOADING_TIMEOUT_S": "7200"
- where: All
  manifests: "*"
  what: Workers tolerate their GPU's taint, and on NVIDIA select their GPU's label.
  why: "`gpu` should decide where they run. A `nodeSelector` value of null removes the label."
  facts: {"*.tolerations": ..., "*.nodeSelector.nvidia.com/*": ..., "agg.affinity.nodeAffinity.*": null}
- where: Infera
  manifests: infera/*
  what: Workers have their own readiness probe.
  why: Without one, SGLang is ready before it loads, and later operators probe another port and surge.
  facts: {"*.main.readinessProbe.*": ..., "*.skipReadinessProbe": null}
- where: Infera disaggregated
  manifests: infera/*disaggregated*
  what: Anti-affinity takes the place of host names.
  why: Prefill and decode land on two nodes without your naming them.
  facts: {"*.nodeSelector.kubernetes.io/hostname": null, "*.affinity.podAntiAffinity.*": ...}
- where: Infera disaggregated, vLLM
  manifests: infera/*disaggregated*
  what: Workers mount `/dev/infiniband`. With kvd they also get the other RDMA settings.
  why: One manifest declares the volume and never mounts it, and the other has no RDMA at all.
  facts:
    "*.main.mounts./dev/infiniband.*": ...
    "*.main.mounts./host-libionic/*": ...
    "*.main.securityContext.privileged": true
    "*.main.securityContext.capabilities.add": [IPC_LOCK, SYS_PTRACE]
    "*.main.--data-parallel-address": $(POD_IP)
    "*.hostNetwork": true
    "*.dnsPolicy": ClusterFirstWithHostNet
- where: Infera disaggregated with kvd
  manifests: infera/*disaggregated-kvd
  what: The outer `kv_role` is producer and consumer.
  why: With `kv_both` both roles register as mixed, and never pair.
  facts: {prefill.main.--kv-transfer-config.kv_role: kv_producer, decode.main.--kv-transfer-config.kv_role: kv_consumer}
- where: Infera with kvd
  manifests: infera/*-kvd
  what: The sidecar's memory is twice the arena plus 8Gi, `PYTHONHASHSEED` is 0, and L3 takes your class.
  why: AMD's documents disagree on whether the arena counts twice. Reuse needs stable hashes.
  facts:
    "*.kvd.resources.*.memory": 77309411328
    "*.main.env.PYTHONHASHSEED": "0"
    "*.kvd.mounts./l3.claim.storageClassName": null
- where: Infera, SGLang
  manifests: infera/*-sglang
  what: Workers request 8 GPUs, and get the served name, parsers, KV dtype and native check of vLLM's.
  why: The manifest requests 1 GPU for TP8, and would serve `/models/Kimi-K3` with fp8 KV and no parser.
  facts:
    "*.main.resources.*.amd.com/gpu": 8
    "*.main.--served-model-name": kimi-k3
    "*.main.--*-parser": kimi_k3
    "*.main.--kv-cache-dtype": auto
    "*.main.env.INFERA_REQUIRE_NATIVE": mooncake
- where: Dynamo, vLLM
  manifests: dynamo/*/vllm-*
  what: Variables that only feed a flag are written into the flag.
  why: The operator sorts env by name, and Grove's wrapper can corrupt `$(VAR)`.
  facts: {"*.main.env.*MODEL_NAME": null, "*.main.env.*_CONFIG": null, "*.main.env.LOAD_FORMAT": null}
- where: Dynamo
  manifests: dynamo/*
  what: Pods that mount the cache have a `securityContext`.
  why: The operator gives any other pod an `fsGroup`, which can re-own the whole volume.
  facts: {"*.securityContext.fsGroupChangePolicy": OnRootMismatch}
- where: Dynamo on GB300 and VR200
  manifests: dynamo/*-[gv][br][23]00-*
  what: Workers have an affinity for one NVLink clique.
  why: A ComputeDomain does not steer placement.
  facts: {"*.affinity.podAffinity.*": ...}
- where: Dynamo, multimodal
  manifests: dynamo/*-multimodal
  what: Workers request 72 CPUs and 512Gi.
  why: The copies that we compare with predate the text-only files, which they are patches of.
  facts: {"*.main.resources.requests.cpu": 72, "*.main.resources.requests.memory": 549755813888}
- where: Dynamo, SGLang
  manifests: dynamo/*/sglang-*
  what: An init container stages the model card, in place of a shell script.
  why: It follows `weights.repo`, and your flags never pass through a shell.
  facts:
    "*.model-card.*": ...
    "*.main.shell": null
    "*.main.--model-path": ...
    "*.main.env.MODEL_PATH": ...
    "*.main.mounts./tmp/kimi-k3-1-model-card.emptyDir": true
- where: Kimi-K2.6
  manifests: dynamo/kimi-k2.6/*
  what: Pods run offline with no token, and the frontend reads the cache too.
  why: Frontend, workers and draft must load the one snapshot.
  facts:
    "*.main.env.HF_HUB_OFFLINE": "1"
    agg.main.envFrom: null
    Frontend.main.mounts./model-cache.claim: the cache
- where: Kimi-K2.6
  manifests: dynamo/kimi-k2.6/*
  what: Events go over ZMQ, and the port is explicit.
  why: The image would look for NATS.
  facts:
    "*.main.env.DYN_EVENT_PLANE": zmq
    Frontend.main.--http-port: 8000
- where: Dynamo, one node to a worker
  manifests: dynamo/*
  what: Grove is off, and a worker stops before its successor starts.
  why: A surge waits for ever on a full cluster.
  facts:
    annotations.nvidia.com/enable-grove: "false"
    "*.annotations.nvidia.com/deployment-rolling-update-max-surge": "0"
    "*.annotations.nvidia.com/deployment-rolling-update-max-unavailable": "1"
