helm:
  chart: oci://docker.io/rocm/infera-operator
  repository: null
  version: 0.1.0
  release: infera-operator
  namespace: infera-system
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
  name: kimi-k3-weights
  namespace: kimi-serving
spec:
  accessModes:
  - ReadWriteMany
  resources:
    requests:
      storage: 3100Gi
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
    kimi-serving/uses: '{"volume": {"persistentVolumeClaim": {"claimName": "kimi-k3-weights"}}, "checkpoints": [{"repo": "moonshotai/Kimi-K3", "revision": "main"}]}'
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
      - key: amd.com/gpu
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
          value: '[{"repo":"moonshotai/Kimi-K3","revision":"main"}]'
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
          claimName: kimi-k3-weights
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
        image: inferaimage/infera-overlay@sha256:6918eff34f201548a738dd592d2a1ece0627354d2e88f24a87cfa8f787a72a44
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
      - name: image-2
        image: vllm/vllm-openai-rocm:kimi-k3@sha256:5aa7e626ff73672f5ca7aae46754570488c23d33ca1ac90756a1d2d1a3fe099b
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
      tolerations:
      - key: amd.com/gpu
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
        image: inferaimage/infera-overlay@sha256:6918eff34f201548a738dd592d2a1ece0627354d2e88f24a87cfa8f787a72a44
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
      - name: image-2
        image: vllm/vllm-openai-rocm:kimi-k3@sha256:5aa7e626ff73672f5ca7aae46754570488c23d33ca1ac90756a1d2d1a3fe099b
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
  uses: infera
  installs: infera
  retains: infera
---
apiVersion: infera.amd.com/v1alpha1
kind: InferaDeployment
metadata:
  name: demo-68e6
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  backendFramework: vllm
  discoveryBackend: kubernetes
  nats:
    deploy: false
  services:
    server:
      componentType: server
      replicas: 1
      podLabels:
        kimi-serving/name: demo
        kimi-serving/engine: demo-68e6
        kimi-serving/role: frontend
        kimi-serving/revision: 755af73714
        kimi-serving/serves: 'true'
      extraPodSpec:
        enableServiceLinks: false
        containers:
        - name: main
          image: vllm/vllm-openai-rocm:kimi-k3@sha256:5aa7e626ff73672f5ca7aae46754570488c23d33ca1ac90756a1d2d1a3fe099b
          imagePullPolicy: IfNotPresent
          command:
          - /overlay/bin/infera-exec
          - python3
          - -m
          - infera.server
          - --port
          - '8000'
          - --router-tokenizer-path
          - /models/Kimi-K3
          - --host
          - 0.0.0.0
          - --request-transport
          - http
          - --kv-event-transport
          - zmq
          env:
          - name: POD_NAME
            valueFrom:
              fieldRef:
                fieldPath: metadata.name
          - name: POD_NAMESPACE
            valueFrom:
              fieldRef:
                fieldPath: metadata.namespace
          - name: POD_IP
            valueFrom:
              fieldRef:
                fieldPath: status.podIP
          resources:
            requests:
              cpu: '8'
              memory: 16Gi
            limits:
              cpu: '8'
              memory: 16Gi
          volumeMounts:
          - name: overlay
            mountPath: /overlay
            readOnly: true
          - name: model
            mountPath: /models/Kimi-K3
            subPath: kimi-serving/views/moonshotai--Kimi-K3@main
            readOnly: true
        initContainers:
        - name: infera-overlay
          image: inferaimage/infera-overlay@sha256:6918eff34f201548a738dd592d2a1ece0627354d2e88f24a87cfa8f787a72a44
          imagePullPolicy: IfNotPresent
          command:
          - sh
          - -c
          - cp -a /payload/. /overlay/
          volumeMounts:
          - name: overlay
            mountPath: /overlay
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
            value: '["kimi-serving/views/moonshotai--Kimi-K3@main"]'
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
          - name: model
            mountPath: /cache
            readOnly: true
          imagePullPolicy: IfNotPresent
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
            limits:
              memory: 1Gi
        volumes:
        - name: overlay
          emptyDir: {}
        - name: model
          persistentVolumeClaim:
            claimName: kimi-k3-weights
        - name: start-check-script
          configMap:
            name: demo-start-check-HASH
    worker:
      componentType: worker
      role: mixed
      port: 30000
      replicas: 1
      podLabels:
        kimi-serving/name: demo
        kimi-serving/engine: demo-68e6
        kimi-serving/role: worker
        kimi-serving/revision: a80837e72e
      extraPodSpec:
        enableServiceLinks: false
        tolerations:
        - key: amd.com/gpu
          operator: Exists
        containers:
        - name: main
          image: vllm/vllm-openai-rocm:kimi-k3@sha256:5aa7e626ff73672f5ca7aae46754570488c23d33ca1ac90756a1d2d1a3fe099b
          imagePullPolicy: IfNotPresent
          command:
          - /overlay/bin/infera-exec
          - python3
          - -m
          - infera.engine.vllm
          - --port
          - '30000'
          - --model
          - /models/Kimi-K3
          - --served-model-name
          - kimi-k3
          - --host
          - 0.0.0.0
          - --request-transport
          - http
          - --kv-event-transport
          - zmq
          - --trust-remote-code
          - --tensor-parallel-size
          - '8'
          - --gpu-memory-utilization
          - '0.95'
          - --load-format
          - auto
          - --mm-encoder-tp-mode
          - data
          - --kv-cache-dtype
          - auto
          - --enable-prefix-caching
          - --max-num-seqs
          - '128'
          - --max-num-batched-tokens
          - '4096'
          - --enable-auto-tool-choice
          - --tool-call-parser
          - kimi_k3
          - --reasoning-parser
          - kimi_k3
          startupProbe:
            httpGet:
              path: /health
              port: 30000
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 720
          readinessProbe:
            httpGet:
              path: /health
              port: 30000
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 6
          env:
          - name: INFERA_ENGINE_READY_TIMEOUT
            value: '7200'
          - name: POD_NAME
            valueFrom:
              fieldRef:
                fieldPath: metadata.name
          - name: POD_NAMESPACE
            valueFrom:
              fieldRef:
                fieldPath: metadata.namespace
          - name: POD_IP
            valueFrom:
              fieldRef:
                fieldPath: status.podIP
          - name: HF_HUB_OFFLINE
            value: '1'
          - name: VLLM_ROCM_USE_AITER
            value: '1'
          - name: SAFETENSORS_FAST_GPU
            value: '1'
          resources:
            requests:
              amd.com/gpu: '8'
              cpu: '32'
              memory: 512Gi
            limits:
              amd.com/gpu: '8'
              cpu: '32'
              memory: 512Gi
          volumeMounts:
          - name: overlay
            mountPath: /overlay
            readOnly: true
          - name: model
            mountPath: /models/Kimi-K3
            subPath: kimi-serving/views/moonshotai--Kimi-K3@main
            readOnly: true
          - name: dshm
            mountPath: /dev/shm
        initContainers:
        - name: infera-overlay
          image: inferaimage/infera-overlay@sha256:6918eff34f201548a738dd592d2a1ece0627354d2e88f24a87cfa8f787a72a44
          imagePullPolicy: IfNotPresent
          command:
          - sh
          - -c
          - cp -a /payload/. /overlay/
          volumeMounts:
          - name: overlay
            mountPath: /overlay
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
            value: '["kimi-serving/views/moonshotai--Kimi-K3@main"]'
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
          - name: model
            mountPath: /cache
            readOnly: true
          imagePullPolicy: IfNotPresent
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
            limits:
              memory: 1Gi
        volumes:
        - name: overlay
          emptyDir: {}
        - name: model
          persistentVolumeClaim:
            claimName: kimi-k3-weights
        - name: dshm
          emptyDir:
            medium: Memory
            sizeLimit: 64Gi
        - name: start-check-script
          configMap:
            name: demo-start-check-HASH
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
    kimi-serving/engine: demo-68e6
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
      - key: amd.com/gpu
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
          value: kimi-k3
        - name: CHECKS
          value: text,streaming,tools,reasoning,image
        - name: SETTLE_SECONDS
          value: '120'
        - name: REQUEST_SECONDS
          value: '300'
        - name: ENGINE
          value: demo-68e6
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
