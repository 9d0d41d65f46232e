helm:
  chart: dynamo-platform
  repository: https://helm.ngc.nvidia.com/nvidia/ai-dynamo
  version: 1.7.0
  release: dynamo-platform
  namespace: dynamo-system
  values:
    global:
      grove:
        install: true
      kai-scheduler:
        install: true
    kai-scheduler:
      scheduler:
        args:
          default-staleness-grace-period: -1s
  retain: true
---
helm:
  chart: oci://registry.k8s.io/dra-driver-nvidia/charts/dra-driver-nvidia-gpu
  repository: null
  version: 0.4.1
  release: dra-driver-nvidia-gpu
  namespace: dra-driver-nvidia-gpu
  values:
    resources:
      gpus:
        enabled: false
  retain: true
---
apiVersion: v1
kind: Namespace
metadata:
  name: kimi-serving
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: kimi-k3-1-pro-weights
  namespace: kimi-serving
spec:
  accessModes:
  - ReadWriteMany
  resources:
    requests:
      storage: 3200Gi
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-download-HASH
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
immutable: true
data:
  bucket.py: '...'
  download.py: '...'
  files.py: '...'
  folder.py: '...'
  hub.py: '...'
  job_io.py: '...'
  layout.py: '...'
  leases.py: '...'
  meter.py: '...'
  pinning.py: '...'
  rclone.py: '...'
  resolve.py: '...'
  shares.py: '...'
  source.py: '...'
  staged.py: '...'
  store.py: '...'
  stored.py: '...'
  streams.py: '...'
  transfer.py: '...'
  volume.py: '...'
  web.py: '...'
---
apiVersion: batch/v1
kind: Job
metadata:
  name: demo-download-HASH
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
  annotations:
    kimi-serving/uses: '{"volume": {"persistentVolumeClaim": {"claimName": "kimi-k3-1-pro-weights"}}, "checkpoints": [{"repo": "moonshotai/Kimi-K3.1-Pro", "revision": "main"}, {"repo": "Inferact/Kimi-K3-DSpark", "revision": "main"}]}'
spec:
  backoffLimit: 16
  activeDeadlineSeconds: 172800
  podFailurePolicy:
    rules:
    - action: FailJob
      onExitCodes:
        operator: In
        values:
        - 3
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
        status: 'True'
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    metadata:
      labels:
        kimi-serving/name: demo
        kimi-serving/role: download
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations:
      - key: nvidia.com/gpu
        operator: Exists
      containers:
      - name: main
        image: python:3.12-slim
        command:
        - python3
        - -m
        - job.download
        workingDir: /scripts
        env:
        - name: RESULT_FILE
          value: /dev/termination-log
        - name: CACHE_DIR
          value: /cache
        - name: CHECKPOINTS
          value: '[{"repo":"moonshotai/Kimi-K3.1-Pro","revision":"main"},{"repo":"Inferact/Kimi-K3-DSpark","revision":"main"}]'
        - name: HF_ENDPOINT
          value: https://huggingface.co
        - name: JOB_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
        - name: DEPLOYMENT
          value: kimi-serving/demo
        - name: CHECKS_AT_START
          value: 'true'
        - name: PODS
          value: '4'
        securityContext:
          runAsUser: 1000
          runAsGroup: 1000
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          seccompProfile:
            type: RuntimeDefault
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - name: scripts
          mountPath: /scripts/job
          readOnly: true
        - name: cache
          mountPath: /cache
        resources:
          requests:
            cpu: 500m
            memory: 512Mi
          limits:
            memory: 2Gi
      volumes:
      - name: scripts
        configMap:
          name: demo-download-HASH
      - name: cache
        persistentVolumeClaim:
          claimName: kimi-k3-1-pro-weights
      securityContext:
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        nodeTaintsPolicy: Honor
        labelSelector:
          matchLabels:
            kimi-serving/name: demo
            kimi-serving/role: download
        matchLabelKeys:
        - batch.kubernetes.io/job-name
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-start-check-HASH
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
immutable: true
data:
  files.py: '...'
  job_io.py: '...'
  layout.py: '...'
  shares.py: '...'
  start_check.py: '...'
  store.py: '...'
  stored.py: '...'
  volume.py: '...'
---
apiVersion: batch/v1
kind: Job
metadata:
  name: demo-pre-pull-HASH
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  completionMode: Indexed
  completions: 1
  parallelism: 1
  backoffLimitPerIndex: 0
  activeDeadlineSeconds: 7200
  template:
    metadata:
      labels:
        kimi-serving/name: demo
        kimi-serving/role: pre-pull
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        labelSelector:
          matchLabels:
            kimi-serving/name: demo
            kimi-serving/role: pre-pull
        matchLabelKeys:
        - batch.kubernetes.io/job-name
      containers:
      - name: image-0
        image: nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.7.0-kimi-k3.1-pro-dev.1@sha256:d288a996e86281e181b57bbf6de07206f7a7003a26f661684d41185cf1bb3db7
        imagePullPolicy: IfNotPresent
        command:
        - sleep
        - '15'
        env:
        - name: NVIDIA_VISIBLE_DEVICES
          value: void
        resources:
          requests:
            cpu: 10m
            memory: 16Mi
          limits:
            memory: 64Mi
        securityContext:
          runAsUser: 65534
          runAsGroup: 65534
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          seccompProfile:
            type: RuntimeDefault
---
apiVersion: batch/v1
kind: Job
metadata:
  name: demo-pre-pull-HASH
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  completionMode: Indexed
  completions: 6
  parallelism: 6
  backoffLimitPerIndex: 0
  activeDeadlineSeconds: 7200
  template:
    metadata:
      labels:
        kimi-serving/name: demo
        kimi-serving/role: pre-pull
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      nodeSelector:
        nvidia.com/gpu.machine: VR-NVL72
      tolerations:
      - key: nvidia.com/gpu
        operator: Exists
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        labelSelector:
          matchLabels:
            kimi-serving/name: demo
            kimi-serving/role: pre-pull
        matchLabelKeys:
        - batch.kubernetes.io/job-name
      containers:
      - name: image-0
        image: python:3.12-slim
        imagePullPolicy: IfNotPresent
        command:
        - sleep
        - '15'
        env:
        - name: NVIDIA_VISIBLE_DEVICES
          value: void
        resources:
          requests:
            cpu: 10m
            memory: 16Mi
          limits:
            memory: 64Mi
        securityContext:
          runAsUser: 65534
          runAsGroup: 65534
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          seccompProfile:
            type: RuntimeDefault
      - name: image-1
        image: nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.7.0-kimi-k3.1-pro-dev.1@sha256:d288a996e86281e181b57bbf6de07206f7a7003a26f661684d41185cf1bb3db7
        imagePullPolicy: IfNotPresent
        command:
        - sleep
        - '15'
        env:
        - name: NVIDIA_VISIBLE_DEVICES
          value: void
        resources:
          requests:
            cpu: 10m
            memory: 16Mi
          limits:
            memory: 64Mi
        securityContext:
          runAsUser: 65534
          runAsGroup: 65534
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          seccompProfile:
            type: RuntimeDefault
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-record
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
    kimi-serving/role: record
data:
  stack: kimi-serving/demo
  uses: dynamo,dra
  installs: dynamo,dra
  retains: dynamo,dra
---
apiVersion: resource.nvidia.com/v1beta1
kind: ComputeDomain
metadata:
  name: demo-compute-domain
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  numNodes: 0
  channel:
    allocationMode: Single
    resourceClaimTemplate:
      name: demo-compute-domain-channel
---
apiVersion: nvidia.com/v1beta1
kind: DynamoGraphDeployment
metadata:
  name: demo-aa4f
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  backendFramework: vllm
  components:
  - name: Frontend
    type: frontend
    replicas: 1
    podTemplate:
      metadata:
        labels:
          kimi-serving/name: demo
          kimi-serving/engine: demo-aa4f
          kimi-serving/role: frontend
          kimi-serving/revision: 3520e4c26a
          kimi-serving/serves: 'true'
      spec:
        enableServiceLinks: false
        containers:
        - name: main
          image: nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.7.0-kimi-k3.1-pro-dev.1@sha256:d288a996e86281e181b57bbf6de07206f7a7003a26f661684d41185cf1bb3db7
          imagePullPolicy: IfNotPresent
          command:
          - python3
          - -m
          - dynamo.frontend
          args:
          - --http-port
          - '8000'
          - --trust-remote-code
          - --router-kv-events
          - --router-min-initial-workers
          - '1'
          - --router-session-affinity-mode
          - hard
          - --tokenizer
          - fastokens
          - --no-tokenizer-fallback
          - --kv-cache-block-size
          - '1024'
          env:
          - name: HF_HUB_OFFLINE
            value: '1'
          - name: TRANSFORMERS_OFFLINE
            value: '1'
          - name: DYN_ROUTER_MODE
            value: kv
          - name: DYN_ROUTER_SESSION_AFFINITY_TTL_SECS
            value: '7200'
          - name: FASTOKENS_BPE_THREADS
            value: '16'
          resources:
            requests:
              cpu: '16'
              memory: 128Gi
        securityContext:
          runAsUser: 0
          runAsGroup: 0
  - name: PrefillWorker
    type: prefill
    multinode:
      nodeCount: 2
    sharedMemorySize: 264Gi
    replicas: 2
    podTemplate:
      metadata:
        labels:
          kimi-serving/name: demo
          kimi-serving/engine: demo-aa4f
          kimi-serving/role: prefill
          kimi-serving/revision: 3d1b41b3fd
        annotations:
          nvidia.com/vllm-distributed-executor-backend: mp
      spec:
        enableServiceLinks: false
        nodeSelector:
          nvidia.com/gpu.machine: VR-NVL72
        tolerations:
        - key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.7.0-kimi-k3.1-pro-dev.1@sha256:d288a996e86281e181b57bbf6de07206f7a7003a26f661684d41185cf1bb3db7
          imagePullPolicy: IfNotPresent
          command:
          - python3
          - -m
          - dynamo.vllm
          args:
          - --model
          - moonshotai/Kimi-K3.1-Pro
          - --served-model-name
          - moonshotai/Kimi-K3.1-Pro
          - --tensor-parallel-size
          - '8'
          - --trust-remote-code
          - --reasoning-parser
          - kimi_k3
          - --dyn-reasoning-parser
          - kimi_k3
          - --dyn-tool-call-parser
          - kimi_k3
          - --distributed-executor-backend
          - mp
          - --attention-backend
          - FLASHINFER_MLA_SPARSE
          - --load-format
          - fastsafetensors
          - --no-enable-flashinfer-autotune
          - --disaggregation-mode
          - prefill
          - --kv-transfer-config
          - '{"kv_connector":"NixlConnector","kv_role":"kv_producer","kv_connector_extra_config":{"kv_lease_duration":300}}'
          - --enable-multimodal
          - --skip-mm-profiling
          - --gpu-memory-utilization
          - '0.94'
          - --nnodes
          - '2'
          - --distributed-timeout-seconds
          - '7200'
          - --cpu-distributed-timeout-seconds
          - '7200'
          - --disable-custom-all-reduce
          - --stream-interval
          - '20'
          - --max-num-batched-tokens
          - '8192'
          - --enable-prefix-caching
          - --frontend-decoding
          - --mm-encoder-tp-mode
          - data
          - --scheduler-cls
          - vllm.v1.core.sched.async_scheduler.AsyncScheduler
          - --dyn-enable-structural-tag
          - --kv-events-config
          - '{"publisher":"zmq","topic":"kv-events","endpoint":"tcp://*:20081","enable_kv_cache_events":true}'
          - --mamba-ssm-cache-dtype
          - bfloat16
          - --decode-context-parallel-size
          - '8'
          - --cp-kv-cache-interleave-size
          - '1'
          - --dcp-comm-backend
          - a2a
          - --enable-cumem-allocator
          - --enable-expert-parallel
          - --moe-backend
          - auto
          - --quantization-config
          - '{"moe":{"activation":"mxfp8"}}'
          - --no-numa-bind
          - --pipeline-parallel-size
          - '1'
          - --max-num-seqs
          - '32'
          - --kv-cache-dtype
          - fp8
          - --block-size
          - '896'
          - --prefix-match-unit
          - '128'
          - --attention-config
          - '{"indexer_kv_dtype":"mxfp4"}'
          - --max-cudagraph-capture-size
          - '8192'
          - --long-prefill-token-threshold
          - '8192'
          - --long-prefill-token-threshold-adaptive
          - --compilation-config
          - '{"cudagraph_capture_sizes":[7,8,14,16,28,32,56,64,112,128,168,192,224,256,384,512,640,768,896,1024,1280,1536,1792,2048,4096,8192]}'
          - --speculative-config
          - '{"model":"Inferact/Kimi-K3-DSpark","method":"dspark","num_speculative_tokens":7,"draft_sample_method":"probabilistic"}'
          startupProbe:
            httpGet:
              path: /live
              port: 9090
            periodSeconds: 10
            timeoutSeconds: 20
            failureThreshold: 720
          env:
          - name: HF_HOME
            value: /shared-model-cache/kimi-serving/homes/Kimi-K3.1-Pro-240a891fe1
          - name: HF_MODULES_CACHE
            value: /tmp/hf_modules
          - name: VLLM_ENGINE_READY_TIMEOUT_S
            value: '7200'
          - name: HF_HUB_OFFLINE
            value: '1'
          - name: TRANSFORMERS_OFFLINE
            value: '1'
          - name: DYN_SELF_HOST_METADATA
            value: '1'
          - name: DYN_REQUEST_PLANE
            value: tcp
          - name: ETCD_LEASE_TTL
            value: '120'
          - name: VLLM_RPC_TIMEOUT
            value: '600000'
          - name: VLLM_USE_V2_MODEL_RUNNER
            value: '1'
          - name: VLLM_ALLREDUCE_USE_FLASHINFER
            value: '1'
          - name: VLLM_SSM_CONV_STATE_LAYOUT
            value: DS
          - name: VLLM_USE_NCCL_SYMM_MEM
            value: '0'
          - name: VLLM_DEEP_GEMM_WARMUP
            value: skip
          - name: PYTORCH_ALLOC_CONF
            value: expandable_segments:True
          - name: VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS
            value: '1800'
          - name: TORCH_NCCL_HEARTBEAT_TIMEOUT_SEC
            value: '1800'
          - name: NCCL_TIMEOUT
            value: '1800'
          - name: DYN_HEALTH_CHECK_REQUEST_TIMEOUT
            value: '900'
          - name: VLLM_ALLREDUCE_USE_SYMM_MEM
            value: '1'
          - name: VLLM_USE_DIRECT_DCP_A2A
            value: '1'
          - name: VLLM_USE_DIRECT_DCP_Q_GATHER
            value: '1'
          - name: VLLM_USE_DIRECT_DCP_KV_GATHER
            value: '1'
          - name: NVIDIA_IMEX_CHANNELS
            value: '0'
          - name: NCCL_MNNVL_ENABLE
            value: '1'
          - name: NCCL_NVLS_ENABLE
            value: '1'
          - name: NCCL_CUMEM_ENABLE
            value: '1'
          - name: UCX_RCACHE_MAX_UNRELEASED
            value: '1024'
          - name: DYN_BACKEND_ADMISSION_REQUEST_QUEUE_LIMIT
            value: '256'
          resources:
            requests:
              nvidia.com/gpu: '4'
              cpu: '16'
              memory: 700Gi
              ephemeral-storage: 64Gi
            limits:
              nvidia.com/gpu: '4'
            claims:
            - name: compute-domain-channel
          volumeMounts:
          - name: model-cache
            mountPath: /shared-model-cache
            readOnly: true
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            capabilities:
              add:
              - IPC_LOCK
              - SYS_PTRACE
              - SYS_RESOURCE
        securityContext:
          fsGroupChangePolicy: OnRootMismatch
          runAsUser: 0
          runAsGroup: 0
        volumes:
        - name: model-cache
          persistentVolumeClaim:
            claimName: kimi-k3-1-pro-weights
        - name: start-check-script
          configMap:
            name: demo-start-check-HASH
        resourceClaims:
        - name: compute-domain-channel
          resourceClaimTemplateName: demo-compute-domain-channel
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector:
                matchLabels:
                  kimi-serving/engine: demo-aa4f
                matchExpressions:
                - key: kimi-serving/role
                  operator: In
                  values:
                  - prefill
                  - decode
              topologyKey: nvidia.com/gpu.clique
        terminationGracePeriodSeconds: 60
        initContainers:
        - name: check-weights
          image: python:3.12-slim
          command:
          - python3
          - -m
          - job.start_check
          workingDir: /scripts
          env:
          - name: RESULT_FILE
            value: /dev/termination-log
          - name: CACHE_DIR
            value: /cache
          - name: VIEWS
            value: '["kimi-serving/views/moonshotai--Kimi-K3.1-Pro@main","kimi-serving/views/Inferact--Kimi-K3-DSpark@main"]'
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
          - name: start-check-script
            mountPath: /scripts/job
            readOnly: true
          - name: model-cache
            mountPath: /cache
            readOnly: true
          imagePullPolicy: IfNotPresent
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
            limits:
              memory: 1Gi
  - name: DecodeWorker
    type: decode
    multinode:
      nodeCount: 2
    sharedMemorySize: 264Gi
    replicas: 1
    podTemplate:
      metadata:
        labels:
          kimi-serving/name: demo
          kimi-serving/engine: demo-aa4f
          kimi-serving/role: decode
          kimi-serving/revision: 2c192601bb
        annotations:
          nvidia.com/vllm-distributed-executor-backend: mp
      spec:
        enableServiceLinks: false
        nodeSelector:
          nvidia.com/gpu.machine: VR-NVL72
        tolerations:
        - key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.7.0-kimi-k3.1-pro-dev.1@sha256:d288a996e86281e181b57bbf6de07206f7a7003a26f661684d41185cf1bb3db7
          imagePullPolicy: IfNotPresent
          command:
          - python3
          - -m
          - dynamo.vllm
          args:
          - --model
          - moonshotai/Kimi-K3.1-Pro
          - --served-model-name
          - moonshotai/Kimi-K3.1-Pro
          - --tensor-parallel-size
          - '8'
          - --trust-remote-code
          - --reasoning-parser
          - kimi_k3
          - --dyn-reasoning-parser
          - kimi_k3
          - --dyn-tool-call-parser
          - kimi_k3
          - --distributed-executor-backend
          - mp
          - --attention-backend
          - FLASHINFER_MLA_SPARSE
          - --load-format
          - fastsafetensors
          - --no-enable-flashinfer-autotune
          - --disaggregation-mode
          - decode
          - --kv-transfer-config
          - '{"kv_connector":"NixlConnector","kv_role":"kv_consumer","kv_connector_extra_config":{"kv_lease_duration":300}}'
          - --enable-multimodal
          - --skip-mm-profiling
          - --gpu-memory-utilization
          - '0.94'
          - --nnodes
          - '2'
          - --distributed-timeout-seconds
          - '7200'
          - --cpu-distributed-timeout-seconds
          - '7200'
          - --disable-custom-all-reduce
          - --stream-interval
          - '20'
          - --max-num-batched-tokens
          - '8192'
          - --enable-prefix-caching
          - --frontend-decoding
          - --mm-encoder-tp-mode
          - data
          - --scheduler-cls
          - vllm.v1.core.sched.async_scheduler.AsyncScheduler
          - --dyn-enable-structural-tag
          - --kv-events-config
          - '{"publisher":"zmq","topic":"kv-events","endpoint":"tcp://*:20081","enable_kv_cache_events":true}'
          - --mamba-ssm-cache-dtype
          - bfloat16
          - --decode-context-parallel-size
          - '8'
          - --cp-kv-cache-interleave-size
          - '1'
          - --dcp-comm-backend
          - a2a
          - --enable-cumem-allocator
          - --enable-expert-parallel
          - --moe-backend
          - auto
          - --quantization-config
          - '{"moe":{"activation":"mxfp8"}}'
          - --no-numa-bind
          - --pipeline-parallel-size
          - '1'
          - --max-num-seqs
          - '48'
          - --kv-cache-dtype
          - fp8
          - --block-size
          - '896'
          - --prefix-match-unit
          - '128'
          - --attention-config
          - '{"indexer_kv_dtype":"mxfp4"}'
          - --use-replayssm
          - --max-cudagraph-capture-size
          - '8192'
          - --long-prefill-token-threshold
          - '8192'
          - --long-prefill-token-threshold-adaptive
          - --compilation-config
          - '{"cudagraph_capture_sizes":[7,8,14,16,28,32,56,64,112,128,168,192,224,256,384,512,640,768,896,1024,1280,1536,1792,2048,4096,8192]}'
          - --speculative-config
          - '{"model":"Inferact/Kimi-K3-DSpark","method":"dspark","num_speculative_tokens":7,"draft_sample_method":"probabilistic"}'
          startupProbe:
            httpGet:
              path: /live
              port: 9090
            periodSeconds: 10
            timeoutSeconds: 20
            failureThreshold: 720
          env:
          - name: HF_HOME
            value: /shared-model-cache/kimi-serving/homes/Kimi-K3.1-Pro-240a891fe1
          - name: HF_MODULES_CACHE
            value: /tmp/hf_modules
          - name: VLLM_ENGINE_READY_TIMEOUT_S
            value: '7200'
          - name: HF_HUB_OFFLINE
            value: '1'
          - name: TRANSFORMERS_OFFLINE
            value: '1'
          - name: DYN_SELF_HOST_METADATA
            value: '1'
          - name: DYN_REQUEST_PLANE
            value: tcp
          - name: ETCD_LEASE_TTL
            value: '120'
          - name: VLLM_RPC_TIMEOUT
            value: '600000'
          - name: VLLM_USE_V2_MODEL_RUNNER
            value: '1'
          - name: VLLM_ALLREDUCE_USE_FLASHINFER
            value: '1'
          - name: VLLM_SSM_CONV_STATE_LAYOUT
            value: DS
          - name: VLLM_USE_NCCL_SYMM_MEM
            value: '0'
          - name: VLLM_DEEP_GEMM_WARMUP
            value: skip
          - name: PYTORCH_ALLOC_CONF
            value: expandable_segments:True
          - name: VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS
            value: '1800'
          - name: TORCH_NCCL_HEARTBEAT_TIMEOUT_SEC
            value: '1800'
          - name: NCCL_TIMEOUT
            value: '1800'
          - name: DYN_HEALTH_CHECK_REQUEST_TIMEOUT
            value: '900'
          - name: VLLM_ALLREDUCE_USE_SYMM_MEM
            value: '1'
          - name: VLLM_USE_DIRECT_DCP_A2A
            value: '1'
          - name: VLLM_USE_DIRECT_DCP_Q_GATHER
            value: '1'
          - name: VLLM_USE_DIRECT_DCP_KV_GATHER
            value: '1'
          - name: NVIDIA_IMEX_CHANNELS
            value: '0'
          - name: NCCL_MNNVL_ENABLE
            value: '1'
          - name: NCCL_NVLS_ENABLE
            value: '1'
          - name: NCCL_CUMEM_ENABLE
            value: '1'
          - name: UCX_RCACHE_MAX_UNRELEASED
            value: '1024'
          - name: DYN_BACKEND_ADMISSION_REQUEST_QUEUE_LIMIT
            value: '256'
          resources:
            requests:
              nvidia.com/gpu: '4'
              cpu: '16'
              memory: 700Gi
              ephemeral-storage: 64Gi
            limits:
              nvidia.com/gpu: '4'
            claims:
            - name: compute-domain-channel
          volumeMounts:
          - name: model-cache
            mountPath: /shared-model-cache
            readOnly: true
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            capabilities:
              add:
              - IPC_LOCK
              - SYS_PTRACE
              - SYS_RESOURCE
        securityContext:
          fsGroupChangePolicy: OnRootMismatch
          runAsUser: 0
          runAsGroup: 0
        volumes:
        - name: model-cache
          persistentVolumeClaim:
            claimName: kimi-k3-1-pro-weights
        - name: start-check-script
          configMap:
            name: demo-start-check-HASH
        resourceClaims:
        - name: compute-domain-channel
          resourceClaimTemplateName: demo-compute-domain-channel
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector:
                matchLabels:
                  kimi-serving/engine: demo-aa4f
                matchExpressions:
                - key: kimi-serving/role
                  operator: In
                  values:
                  - prefill
                  - decode
              topologyKey: nvidia.com/gpu.clique
        terminationGracePeriodSeconds: 60
        initContainers:
        - name: check-weights
          image: python:3.12-slim
          command:
          - python3
          - -m
          - job.start_check
          workingDir: /scripts
          env:
          - name: RESULT_FILE
            value: /dev/termination-log
          - name: CACHE_DIR
            value: /cache
          - name: VIEWS
            value: '["kimi-serving/views/moonshotai--Kimi-K3.1-Pro@main","kimi-serving/views/Inferact--Kimi-K3-DSpark@main"]'
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
          - name: start-check-script
            mountPath: /scripts/job
            readOnly: true
          - name: model-cache
            mountPath: /cache
            readOnly: true
          imagePullPolicy: IfNotPresent
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
            limits:
              memory: 1Gi
---
apiVersion: v1
kind: Service
metadata:
  name: demo
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  selector:
    kimi-serving/engine: demo-aa4f
    kimi-serving/serves: 'true'
  ports:
  - name: http
    port: 8000
    targetPort: 8000
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-smoke-HASH
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
immutable: true
data:
  api_keys.py: '...'
  job_io.py: '...'
  smoke.py: '...'
  smoke_checks.py: '...'
  smoke_http.py: '...'
---
apiVersion: batch/v1
kind: Job
metadata:
  name: demo-smoke-HASH
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 5520
  podFailurePolicy:
    rules:
    - action: FailJob
      onExitCodes:
        operator: In
        values:
        - 3
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
        status: 'True'
  template:
    metadata:
      labels:
        kimi-serving/name: demo
        kimi-serving/role: smoke
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations:
      - key: nvidia.com/gpu
        operator: Exists
      containers:
      - name: main
        image: python:3.12-slim
        command:
        - python3
        - -m
        - job.smoke
        workingDir: /scripts
        env:
        - name: RESULT_FILE
          value: /dev/termination-log
        - name: BASE_URL
          value: http://demo.kimi-serving.svc:8000/v1
        - name: MODEL
          value: moonshotai/Kimi-K3.1-Pro
        - name: CHECKS
          value: text,streaming,tools,reasoning,roles,image
        - name: SETTLE_SECONDS
          value: '120'
        - name: REQUEST_SECONDS
          value: '300'
        - name: ENGINE
          value: demo-aa4f
        securityContext:
          runAsUser: 65534
          runAsGroup: 65534
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          seccompProfile:
            type: RuntimeDefault
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - name: scripts
          mountPath: /scripts/job
          readOnly: true
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
          limits:
            memory: 512Mi
      volumes:
      - name: scripts
        configMap:
          name: demo-smoke-HASH
