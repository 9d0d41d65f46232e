helm:
  chart: dynamo-platform
  repository: https://helm.ngc.nvidia.com/nvidia/ai-dynamo
  version: 1.7.0
  release: dynamo-platform
  namespace: dynamo-system
  values: {}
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
  name: kimi-k2-6-nvfp4-weights
  namespace: kimi-serving
spec:
  accessModes:
  - ReadWriteMany
  resources:
    requests:
      storage: 1200Gi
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
    kimi-serving/uses: '{"volume": {"persistentVolumeClaim": {"claimName": "kimi-k2-6-nvfp4-weights"}}, "checkpoints": [{"repo": "nvidia/Kimi-K2.6-NVFP4", "revision": "main"}, {"repo": "lightseekorg/kimi-k2.6-eagle3-mla", "revision": "main"}]}'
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
          value: '[{"repo":"nvidia/Kimi-K2.6-NVFP4","revision":"main"},{"repo":"lightseekorg/kimi-k2.6-eagle3-mla","revision":"main"}]'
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
          claimName: kimi-k2-6-nvfp4-weights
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
        image: nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.3.0-kimi-k2.6-dev.1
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
      nodeSelector:
        nvidia.com/gpu.product: NVIDIA-B200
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
        image: nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.3.0-kimi-k2.6-dev.1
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
  uses: dynamo
  installs: dynamo
  retains: dynamo
---
apiVersion: nvidia.com/v1beta1
kind: DynamoGraphDeployment
metadata:
  name: demo-37ab
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
  annotations:
    nvidia.com/enable-grove: 'false'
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
          kimi-serving/engine: demo-37ab
          kimi-serving/role: frontend
          kimi-serving/revision: 567b4cb40a
          kimi-serving/serves: 'true'
      spec:
        enableServiceLinks: false
        containers:
        - name: main
          image: nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.3.0-kimi-k2.6-dev.1
          imagePullPolicy: IfNotPresent
          command:
          - python3
          - -m
          - dynamo.frontend
          args:
          - --http-port
          - '8000'
          - --trust-remote-code
          env:
          - name: HF_HOME
            value: /model-cache/kimi-serving/homes/Kimi-K2.6-NVFP4-74fdb38ffa
          - name: HF_MODULES_CACHE
            value: /tmp/hf_modules
          - name: POD_UID
            valueFrom:
              fieldRef:
                fieldPath: metadata.uid
          - name: HF_HUB_OFFLINE
            value: '1'
          - name: DYN_EVENT_PLANE
            value: zmq
          - name: DYN_ROUTER_MODE
            value: kv
          volumeMounts:
          - name: model-cache
            mountPath: /model-cache
            readOnly: true
        securityContext:
          fsGroupChangePolicy: OnRootMismatch
        volumes:
        - name: model-cache
          persistentVolumeClaim:
            claimName: kimi-k2-6-nvfp4-weights
        - name: start-check-script
          configMap:
            name: demo-start-check-HASH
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
            value: '["kimi-serving/views/nvidia--Kimi-K2.6-NVFP4@main","kimi-serving/views/lightseekorg--kimi-k2.6-eagle3-mla@main"]'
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
  - name: agg
    type: worker
    replicas: 1
    podTemplate:
      metadata:
        labels:
          kimi-serving/name: demo
          kimi-serving/engine: demo-37ab
          kimi-serving/role: worker
          kimi-serving/revision: 058687ebc4
        annotations:
          nvidia.com/deployment-strategy: Recreate
      spec:
        enableServiceLinks: false
        nodeSelector:
          nvidia.com/gpu.product: NVIDIA-B200
        tolerations:
        - key: nvidia.com/gpu
          operator: Exists
        containers:
        - name: main
          image: nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.3.0-kimi-k2.6-dev.1
          imagePullPolicy: IfNotPresent
          command:
          - python3
          - -m
          - dynamo.vllm
          args:
          - --model
          - nvidia/Kimi-K2.6-NVFP4
          - --served-model-name
          - moonshotai/Kimi-K2.6
          - --trust-remote-code
          - --max-model-len
          - '262144'
          - --mm-encoder-tp-mode
          - data
          - --enable-multimodal
          - --dyn-tool-call-parser
          - kimi_k2
          - --dyn-reasoning-parser
          - kimi_k25
          - --compilation-config
          - '{"pass_config":{"fuse_allreduce_rms":true,"fuse_attn_quant":true},"max_cudagraph_capture_size":512}'
          - --kv-transfer-config
          - '{"kv_connector":"LMCacheConnectorV1","kv_role":"kv_both","kv_connector_extra_config":{"lmcache.enable_kv_events":false,"lmcache.local_cpu":true,"lmcache.max_local_cpu_size":500,"lmcache.pre_caching_hash_algorithm":"sha256_cbor","lmcache.extra_config":{"save_only_first_rank":true}}}'
          - --tensor-parallel-size
          - '4'
          - --gpu-memory-utilization
          - '0.95'
          - --kv-cache-dtype
          - fp8
          - --enable-flashinfer-autotune
          - --moe-backend
          - flashinfer_trtllm
          - --attention-config
          - '{"backend":"TOKENSPEED_MLA","mla_prefill_backend":"TOKENSPEED_MLA","use_prefill_query_quantization":true}'
          - --speculative-config
          - '{"model":"lightseekorg/kimi-k2.6-eagle3-mla","method":"eagle3","num_speculative_tokens":3}'
          startupProbe:
            httpGet:
              path: /live
              port: 9090
            periodSeconds: 10
            timeoutSeconds: 20
            failureThreshold: 360
          env:
          - name: HF_HOME
            value: /model-cache/kimi-serving/homes/Kimi-K2.6-NVFP4-74fdb38ffa
          - name: HF_MODULES_CACHE
            value: /tmp/hf_modules
          - name: VLLM_ENGINE_READY_TIMEOUT_S
            value: '3600'
          - name: POD_UID
            valueFrom:
              fieldRef:
                fieldPath: metadata.uid
          - name: HF_HUB_OFFLINE
            value: '1'
          - name: DYN_EVENT_PLANE
            value: zmq
          - name: TRITON_CACHE_DIR
            value: /tmp/.triton-cache
          - name: VLLM_CONFIG_ROOT
            value: /tmp/vllm-config
          - name: VLLM_CACHE_ROOT
            value: /tmp/vllm-cache
          - name: NCCL_IB_DISABLE
            value: '1'
          - name: PYTHONHASHSEED
            value: '42'
          - name: VLLM_USE_NCCL_SYMM_MEM
            value: '1'
          - name: NCCL_CUMEM_ENABLE
            value: '1'
          - name: NCCL_NVLS_ENABLE
            value: '1'
          resources:
            requests:
              nvidia.com/gpu: '4'
              memory: 750Gi
            limits:
              nvidia.com/gpu: '4'
          volumeMounts:
          - name: model-cache
            mountPath: /model-cache
            readOnly: true
          workingDir: /workspace/
          securityContext:
            runAsUser: 0
        securityContext:
          fsGroupChangePolicy: OnRootMismatch
        volumes:
        - name: model-cache
          persistentVolumeClaim:
            claimName: kimi-k2-6-nvfp4-weights
        - name: start-check-script
          configMap:
            name: demo-start-check-HASH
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
            value: '["kimi-serving/views/nvidia--Kimi-K2.6-NVFP4@main","kimi-serving/views/lightseekorg--kimi-k2.6-eagle3-mla@main"]'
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
    kimi-serving/engine: demo-37ab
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
          value: moonshotai/Kimi-K2.6
        - name: CHECKS
          value: text,streaming,tools,reasoning,image
        - name: SETTLE_SECONDS
          value: '120'
        - name: REQUEST_SECONDS
          value: '300'
        - name: ENGINE
          value: demo-37ab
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
