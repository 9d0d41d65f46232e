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
        image: docker.io/lmsysorg/sglang:kimi-k3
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
  uses: ''
  installs: ''
  retains: ''
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo-a049
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      kimi-serving/engine: demo-a049
  template:
    metadata:
      labels:
        kimi-serving/name: demo
        kimi-serving/engine: demo-a049
        kimi-serving/role: worker
        kimi-serving/revision: c23bbfe6db
        kimi-serving/serves: 'true'
    spec:
      enableServiceLinks: false
      tolerations:
      - key: nvidia.com/gpu
        operator: Exists
      containers:
      - name: main
        image: docker.io/lmsysorg/sglang:kimi-k3
        imagePullPolicy: IfNotPresent
        command:
        - sglang
        - serve
        args:
        - --model-path
        - moonshotai/Kimi-K3
        - --served-model-name
        - moonshotai/Kimi-K3
        - --host
        - 0.0.0.0
        - --port
        - '30000'
        - --enable-metrics
        - --tp-size
        - '8'
        - --trust-remote-code
        - --mem-fraction-static
        - '0.85'
        - --reasoning-parser
        - kimi_k3
        - --tool-call-parser
        - kimi_k3
        - --dcp-size
        - '8'
        ports:
        - name: http
          containerPort: 30000
        startupProbe:
          httpGet:
            path: /health
            port: 30000
          periodSeconds: 10
          timeoutSeconds: 30
          failureThreshold: 720
        readinessProbe:
          httpGet:
            path: /health
            port: 30000
          timeoutSeconds: 30
          periodSeconds: 10
          failureThreshold: 3
        livenessProbe:
          httpGet:
            path: /health
            port: 30000
          timeoutSeconds: 30
          periodSeconds: 30
          failureThreshold: 10
        volumeMounts:
        - name: model-cache
          mountPath: /model-cache
          readOnly: true
        - name: dshm
          mountPath: /dev/shm
        env:
        - name: HF_HOME
          value: /model-cache/kimi-serving/homes/Kimi-K3-1d76e9b8d6
        - name: HF_HUB_OFFLINE
          value: '1'
        - name: HF_MODULES_CACHE
          value: /tmp/hf_modules
        resources:
          requests:
            nvidia.com/gpu: '8'
            cpu: '16'
            memory: 256Gi
          limits:
            nvidia.com/gpu: '8'
      automountServiceAccountToken: false
      volumes:
      - name: model-cache
        persistentVolumeClaim:
          claimName: kimi-k3-weights
      - name: dshm
        emptyDir:
          medium: Memory
          sizeLimit: 64Gi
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
    kimi-serving/engine: demo-a049
    kimi-serving/serves: 'true'
  ports:
  - name: http
    port: 8000
    targetPort: 30000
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
  activeDeadlineSeconds: 4320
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
          value: moonshotai/Kimi-K3
        - name: CHECKS
          value: text,streaming,tools,reasoning
        - name: SETTLE_SECONDS
          value: '120'
        - name: REQUEST_SECONDS
          value: '300'
        - name: ENGINE
          value: demo-a049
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
