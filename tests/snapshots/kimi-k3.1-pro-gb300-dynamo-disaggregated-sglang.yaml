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
    kimi-serving/uses: '{"volume": {"persistentVolumeClaim": {"claimName": "kimi-k3-1-pro-weights"}}, "checkpoints": [{"repo": "moonshotai/Kimi-K3.1-Pro", "revision": "main"}]}'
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
          value: '[{"repo":"moonshotai/Kimi-K3.1-Pro","revision":"main"}]'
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
        image: nvcr.io/nvidia/ai-dynamo/sglang-runtime:1.7.0-kimi-k3.1-pro-dev.1@sha256:e7392b04e4b1e1142dbf0e4d31285a16728f430b6f9a331ac339682bb014d84d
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
  completions: 4
  parallelism: 4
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
        nvidia.com/gpu.product: NVIDIA-GB300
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
        image: nvcr.io/nvidia/ai-dynamo/sglang-runtime:1.7.0-kimi-k3.1-pro-dev.1@sha256:e7392b04e4b1e1142dbf0e4d31285a16728f430b6f9a331ac339682bb014d84d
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
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-sglang-prefill-c04715
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
immutable: true
data:
  prefill.yaml: |
    served-model-name: moonshotai/Kimi-K3.1-Pro
    tensor-parallel-size: 8
    trust-remote-code: true
    reasoning-parser: kimi_k3
    kv-cache-dtype: fp8_e4m3
    mem-fraction-static: 0.88
    chunked-prefill-size: 16384
    page-size: 64
    max-running-requests: 32
    mamba-radix-cache-strategy: extra_buffer
    mamba-track-interval: 256
    enable-cache-report: true
    enable-metrics: true
    watchdog-timeout: 3600
    weight-loader-disable-mmap: true
    model-loader-extra-config:
      enable_multithread_load: true
      num_threads: 4
    host: 0.0.0.0
    disaggregation-transfer-backend: nixl
    disaggregation-bootstrap-port: 30001
    disaggregation-mode: prefill
    max-prefill-tokens: 16384
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-model-card-2c6596
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
immutable: true
data:
  model_card.py: '...'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-sglang-decode-4b04eb
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
immutable: true
data:
  decode.yaml: |
    served-model-name: moonshotai/Kimi-K3.1-Pro
    tensor-parallel-size: 8
    trust-remote-code: true
    reasoning-parser: kimi_k3
    kv-cache-dtype: fp8_e4m3
    mem-fraction-static: 0.88
    chunked-prefill-size: 16384
    page-size: 64
    max-running-requests: 32
    mamba-radix-cache-strategy: extra_buffer
    mamba-track-interval: 256
    enable-cache-report: true
    enable-metrics: true
    watchdog-timeout: 3600
    weight-loader-disable-mmap: true
    model-loader-extra-config:
      enable_multithread_load: true
      num_threads: 4
    host: 0.0.0.0
    disaggregation-transfer-backend: nixl
    disaggregation-bootstrap-port: 30001
    disaggregation-mode: decode
---
apiVersion: nvidia.com/v1beta1
kind: DynamoGraphDeployment
metadata:
  name: demo-2cd4
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  backendFramework: sglang
  components:
  - name: Frontend
    type: frontend
    replicas: 1
    podTemplate:
      metadata:
        labels:
          kimi-serving/name: demo
          kimi-serving/engine: demo-2cd4
          kimi-serving/role: frontend
          kimi-serving/revision: a5b00668d3
          kimi-serving/serves: 'true'
      spec:
        enableServiceLinks: false
        containers:
        - name: main
          image: nvcr.io/nvidia/ai-dynamo/sglang-runtime:1.7.0-kimi-k3.1-pro-dev.1@sha256:e7392b04e4b1e1142dbf0e4d31285a16728f430b6f9a331ac339682bb014d84d
          imagePullPolicy: IfNotPresent
          command:
          - python3
          - -m
          - dynamo.frontend
          args:
          - --http-port
          - '8000'
          - --trust-remote-code
          - --http-host
          - 0.0.0.0
          - --dyn-chat-processor
          - dynamo
          - --router-session-affinity-ttl-secs
          - '900'
          env:
          - name: HF_HUB_OFFLINE
            value: '1'
          - name: TRANSFORMERS_OFFLINE
            value: '1'
          - name: DYN_ROUTER_MODE
            value: round-robin
          - name: DYN_ROUTER_ACTIVE_REQUEST_EXPIRY_SECS
            value: '3600'
          - name: DYN_TOKENIZER_CACHE_BYTES
            value: '8589934592'
          - name: DYN_SGL_FRONTEND_DECODING
            value: 'true'
          resources:
            requests:
              cpu: '16'
              memory: 128Gi
  - name: PrefillWorker
    type: prefill
    multinode:
      nodeCount: 2
    sharedMemorySize: 64Gi
    replicas: 1
    podTemplate:
      metadata:
        labels:
          kimi-serving/name: demo
          kimi-serving/engine: demo-2cd4
          kimi-serving/role: prefill
          kimi-serving/revision: e866abf101
      spec:
        enableServiceLinks: false
        nodeSelector:
          nvidia.com/gpu.product: NVIDIA-GB300
        tolerations:
        - key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: nvcr.io/nvidia/ai-dynamo/sglang-runtime:1.7.0-kimi-k3.1-pro-dev.1@sha256:e7392b04e4b1e1142dbf0e4d31285a16728f430b6f9a331ac339682bb014d84d
          imagePullPolicy: IfNotPresent
          command:
          - python3
          - -m
          - dynamo.sglang
          args:
          - --config
          - /etc/sglang/prefill.yaml
          - --model-path
          - /shared-model-cache/kimi-serving/views/moonshotai--Kimi-K3.1-Pro@main
          - --dyn-reasoning-parser
          - kimi_k3
          - --dyn-tool-call-parser
          - kimi_k3
          - --dyn-structural-tag
          - '{"reasoning_boundary":"backend"}'
          startupProbe:
            httpGet:
              path: /live
              port: 9090
            periodSeconds: 10
            timeoutSeconds: 20
            failureThreshold: 720
          env:
          - name: HF_HOME
            value: /shared-model-cache/kimi-serving/homes/Kimi-K3.1-Pro-80012b31c7
          - name: HF_MODULES_CACHE
            value: /tmp/hf_modules
          - name: MODEL_PATH
            value: /shared-model-cache/kimi-serving/views/moonshotai--Kimi-K3.1-Pro@main
          - name: SGLANG_UNBALANCED_MODEL_LOADING_TIMEOUT_S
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
          - name: NCCL_CUMEM_ENABLE
            value: '1'
          - name: NCCL_MNNVL_ENABLE
            value: '1'
          - name: NCCL_NVLS_ENABLE
            value: '1'
          - name: NCCL_P2P_LEVEL
            value: NVL
          - name: DYN_SGL_FRONTEND_DECODING
            value: 'true'
          - name: SGLANG_CUSTOM_ALL_REDUCE_V2_MAX_SIZE_KB
            value: '32768'
          - name: MC_FORCE_MNNVL
            value: '1'
          - name: SGLANG_DISAGGREGATION_NIXL_BACKEND
            value: UCX
          - name: SGLANG_DISAGGREGATION_HEARTBEAT_MAX_FAILURE
            value: '100000'
          - name: SGLANG_DISAGGREGATION_BOOTSTRAP_TIMEOUT
            value: '100000'
          - name: SGLANG_DISAGGREGATION_WAITING_TIMEOUT
            value: '100000'
          - name: UCX_TLS
            value: cuda_copy,cuda_ipc,tcp
          - name: UCX_CUDA_IPC_ENABLE_MNNVL
            value: 'y'
          - name: UCX_MEMTYPE_CACHE
            value: 'n'
          - name: PYTORCH_ALLOC_CONF
            value: expandable_segments:False
          resources:
            requests:
              nvidia.com/gpu: '4'
              cpu: '72'
              memory: 512Gi
              ephemeral-storage: 64Gi
            limits:
              nvidia.com/gpu: '4'
            claims:
            - name: compute-domain-channel
          volumeMounts:
          - name: model-cache
            mountPath: /shared-model-cache
            readOnly: true
          - name: sglang-config
            mountPath: /etc/sglang
            readOnly: true
          - name: model-card
            mountPath: /tmp/kimi-k3-1-model-card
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
        volumes:
        - name: model-cache
          persistentVolumeClaim:
            claimName: kimi-k3-1-pro-weights
        - name: sglang-config
          configMap:
            name: demo-sglang-prefill-c04715
        - name: model-card
          emptyDir: {}
        - name: scripts
          configMap:
            name: demo-model-card-2c6596
        - name: start-check-script
          configMap:
            name: demo-start-check-HASH
        initContainers:
        - name: model-card
          image: nvcr.io/nvidia/ai-dynamo/sglang-runtime:1.7.0-kimi-k3.1-pro-dev.1@sha256:e7392b04e4b1e1142dbf0e4d31285a16728f430b6f9a331ac339682bb014d84d
          command:
          - python3
          - -m
          - job.model_card
          workingDir: /scripts
          env:
          - name: RESULT_FILE
            value: /dev/termination-log
          - name: MODEL_PATH
            value: /shared-model-cache/kimi-serving/views/moonshotai--Kimi-K3.1-Pro@main
          - name: CARD_DIR
            value: /tmp/kimi-k3-1-model-card
          - name: MODEL_TYPE
            value: kimi_k3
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
          - name: model-cache
            mountPath: /shared-model-cache
            readOnly: true
          - name: model-card
            mountPath: /tmp/kimi-k3-1-model-card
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
            value: '["kimi-serving/views/moonshotai--Kimi-K3.1-Pro@main"]'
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
        resourceClaims:
        - name: compute-domain-channel
          resourceClaimTemplateName: demo-compute-domain-channel
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector:
                matchLabels:
                  kimi-serving/engine: demo-2cd4
                matchExpressions:
                - key: kimi-serving/role
                  operator: In
                  values:
                  - prefill
                  - decode
              topologyKey: nvidia.com/gpu.clique
        terminationGracePeriodSeconds: 60
  - name: DecodeWorker
    type: decode
    multinode:
      nodeCount: 2
    sharedMemorySize: 64Gi
    replicas: 1
    podTemplate:
      metadata:
        labels:
          kimi-serving/name: demo
          kimi-serving/engine: demo-2cd4
          kimi-serving/role: decode
          kimi-serving/revision: 32f7d1c005
      spec:
        enableServiceLinks: false
        nodeSelector:
          nvidia.com/gpu.product: NVIDIA-GB300
        tolerations:
        - key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: nvcr.io/nvidia/ai-dynamo/sglang-runtime:1.7.0-kimi-k3.1-pro-dev.1@sha256:e7392b04e4b1e1142dbf0e4d31285a16728f430b6f9a331ac339682bb014d84d
          imagePullPolicy: IfNotPresent
          command:
          - python3
          - -m
          - dynamo.sglang
          args:
          - --config
          - /etc/sglang/decode.yaml
          - --model-path
          - /shared-model-cache/kimi-serving/views/moonshotai--Kimi-K3.1-Pro@main
          - --dyn-reasoning-parser
          - kimi_k3
          - --dyn-tool-call-parser
          - kimi_k3
          - --dyn-structural-tag
          - '{"reasoning_boundary":"backend"}'
          startupProbe:
            httpGet:
              path: /live
              port: 9090
            periodSeconds: 10
            timeoutSeconds: 20
            failureThreshold: 720
          env:
          - name: HF_HOME
            value: /shared-model-cache/kimi-serving/homes/Kimi-K3.1-Pro-80012b31c7
          - name: HF_MODULES_CACHE
            value: /tmp/hf_modules
          - name: MODEL_PATH
            value: /shared-model-cache/kimi-serving/views/moonshotai--Kimi-K3.1-Pro@main
          - name: SGLANG_UNBALANCED_MODEL_LOADING_TIMEOUT_S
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
          - name: NCCL_CUMEM_ENABLE
            value: '1'
          - name: NCCL_MNNVL_ENABLE
            value: '1'
          - name: NCCL_NVLS_ENABLE
            value: '1'
          - name: NCCL_P2P_LEVEL
            value: NVL
          - name: DYN_SGL_FRONTEND_DECODING
            value: 'true'
          - name: SGLANG_CUSTOM_ALL_REDUCE_V2_MAX_SIZE_KB
            value: '32768'
          - name: MC_FORCE_MNNVL
            value: '1'
          - name: SGLANG_DISAGGREGATION_NIXL_BACKEND
            value: UCX
          - name: SGLANG_DISAGGREGATION_HEARTBEAT_MAX_FAILURE
            value: '100000'
          - name: SGLANG_DISAGGREGATION_BOOTSTRAP_TIMEOUT
            value: '100000'
          - name: SGLANG_DISAGGREGATION_WAITING_TIMEOUT
            value: '100000'
          - name: UCX_TLS
            value: cuda_copy,cuda_ipc,tcp
          - name: UCX_CUDA_IPC_ENABLE_MNNVL
            value: 'y'
          - name: UCX_MEMTYPE_CACHE
            value: 'n'
          - name: PYTORCH_ALLOC_CONF
            value: expandable_segments:False
          - name: SGLANG_DECODE_BOOTSTRAP_TIMEOUT
            value: '1000'
          - name: SGLANG_HACK_SEQ_BOOTSTRAP_ROOM
            value: '1'
          resources:
            requests:
              nvidia.com/gpu: '4'
              cpu: '72'
              memory: 512Gi
              ephemeral-storage: 64Gi
            limits:
              nvidia.com/gpu: '4'
            claims:
            - name: compute-domain-channel
          volumeMounts:
          - name: model-cache
            mountPath: /shared-model-cache
            readOnly: true
          - name: sglang-config
            mountPath: /etc/sglang
            readOnly: true
          - name: model-card
            mountPath: /tmp/kimi-k3-1-model-card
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
        volumes:
        - name: model-cache
          persistentVolumeClaim:
            claimName: kimi-k3-1-pro-weights
        - name: sglang-config
          configMap:
            name: demo-sglang-decode-4b04eb
        - name: model-card
          emptyDir: {}
        - name: scripts
          configMap:
            name: demo-model-card-2c6596
        - name: start-check-script
          configMap:
            name: demo-start-check-HASH
        initContainers:
        - name: model-card
          image: nvcr.io/nvidia/ai-dynamo/sglang-runtime:1.7.0-kimi-k3.1-pro-dev.1@sha256:e7392b04e4b1e1142dbf0e4d31285a16728f430b6f9a331ac339682bb014d84d
          command:
          - python3
          - -m
          - job.model_card
          workingDir: /scripts
          env:
          - name: RESULT_FILE
            value: /dev/termination-log
          - name: MODEL_PATH
            value: /shared-model-cache/kimi-serving/views/moonshotai--Kimi-K3.1-Pro@main
          - name: CARD_DIR
            value: /tmp/kimi-k3-1-model-card
          - name: MODEL_TYPE
            value: kimi_k3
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
          - name: model-cache
            mountPath: /shared-model-cache
            readOnly: true
          - name: model-card
            mountPath: /tmp/kimi-k3-1-model-card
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
            value: '["kimi-serving/views/moonshotai--Kimi-K3.1-Pro@main"]'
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
        resourceClaims:
        - name: compute-domain-channel
          resourceClaimTemplateName: demo-compute-domain-channel
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector:
                matchLabels:
                  kimi-serving/engine: demo-2cd4
                matchExpressions:
                - key: kimi-serving/role
                  operator: In
                  values:
                  - prefill
                  - decode
              topologyKey: nvidia.com/gpu.clique
        terminationGracePeriodSeconds: 60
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
    kimi-serving/engine: demo-2cd4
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
  activeDeadlineSeconds: 4920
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
          value: text,streaming,tools,reasoning,roles
        - name: SETTLE_SECONDS
          value: '120'
        - name: REQUEST_SECONDS
          value: '300'
        - name: ENGINE
          value: demo-2cd4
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
