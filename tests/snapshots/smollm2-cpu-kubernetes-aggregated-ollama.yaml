apiVersion: v1
kind: Namespace
metadata:
  name: kimi-serving-dev
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: smollm2-135m-instruct-weights
  namespace: kimi-serving-dev
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 4Gi
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-download-HASH
  namespace: kimi-serving-dev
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
  namespace: kimi-serving-dev
  labels:
    kimi-serving/name: demo
  annotations:
    kimi-serving/uses: '{"volume": {"persistentVolumeClaim": {"claimName": "smollm2-135m-instruct-weights"}}, "checkpoints": [{"repo": "HuggingFaceTB/SmolLM2-135M-Instruct", "revision": "main"}]}'
spec:
  backoffLimit: 4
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
  completions: 1
  parallelism: 1
  template:
    metadata:
      labels:
        kimi-serving/name: demo
        kimi-serving/role: download
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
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
          value: '[{"repo":"HuggingFaceTB/SmolLM2-135M-Instruct","revision":"main"}]'
        - name: HF_ENDPOINT
          value: https://huggingface.co
        - name: JOB_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
        - name: DEPLOYMENT
          value: kimi-serving-dev/demo
        - name: CHECKS_AT_START
          value: 'true'
        - name: PODS
          value: '1'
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
          claimName: smollm2-135m-instruct-weights
      securityContext:
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
      affinity:
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  kimi-serving/name: demo
                matchExpressions:
                - key: kimi-serving/engine
                  operator: Exists
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-start-check-HASH
  namespace: kimi-serving-dev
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
  namespace: kimi-serving-dev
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
        image: ollama/ollama:0.24.0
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
  namespace: kimi-serving-dev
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
  name: demo-9456
  namespace: kimi-serving-dev
  labels:
    kimi-serving/name: demo
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      kimi-serving/engine: demo-9456
  template:
    metadata:
      labels:
        kimi-serving/name: demo
        kimi-serving/engine: demo-9456
        kimi-serving/role: worker
        kimi-serving/revision: 13ed9d6391
        kimi-serving/serves: 'true'
    spec:
      enableServiceLinks: false
      containers:
      - name: main
        image: ollama/ollama:0.24.0
        imagePullPolicy: IfNotPresent
        command:
        - ollama
        - serve
        workingDir: /model
        ports:
        - name: http
          containerPort: 11434
        startupProbe:
          exec:
            command:
            - ollama
            - create
            - smollm2
          periodSeconds: 2
          timeoutSeconds: 900
          failureThreshold: 450
        readinessProbe:
          httpGet:
            path: /
            port: 11434
          periodSeconds: 2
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
        volumeMounts:
        - name: model
          mountPath: /model
          subPath: kimi-serving/views/HuggingFaceTB--SmolLM2-135M-Instruct@main
          readOnly: true
        - name: home
          mountPath: /home/ollama
        env:
        - name: HOME
          value: /home/ollama
        - name: OLLAMA_HOST
          value: 0.0.0.0:11434
        - name: OLLAMA_NO_CLOUD
          value: '1'
        - name: OLLAMA_KEEP_ALIVE
          value: '-1'
        resources:
          requests:
            cpu: 500m
            memory: 1Gi
          limits:
            memory: 2Gi
      automountServiceAccountToken: false
      volumes:
      - name: model
        persistentVolumeClaim:
          claimName: smollm2-135m-instruct-weights
      - name: home
        emptyDir: {}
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
          value: '["kimi-serving/views/HuggingFaceTB--SmolLM2-135M-Instruct@main"]'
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
---
apiVersion: v1
kind: Service
metadata:
  name: demo
  namespace: kimi-serving-dev
  labels:
    kimi-serving/name: demo
spec:
  selector:
    kimi-serving/engine: demo-9456
    kimi-serving/serves: 'true'
  ports:
  - name: http
    port: 8000
    targetPort: 11434
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-smoke-HASH
  namespace: kimi-serving-dev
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
  namespace: kimi-serving-dev
  labels:
    kimi-serving/name: demo
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 3120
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
          value: http://demo.kimi-serving-dev.svc:8000/v1
        - name: MODEL
          value: smollm2
        - name: CHECKS
          value: text,streaming
        - name: SETTLE_SECONDS
          value: '120'
        - name: REQUEST_SECONDS
          value: '300'
        - name: ENGINE
          value: demo-9456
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
