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
      tolerations:
      - key: nvidia.com/gpu
        operator: Exists
      imagePullSecrets:
      - name: demo-ngc-pull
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
        image: nvcr.io/nim/nvidia/vllm-model-free-nim-experimental:2.1.6-variant-kimi-k3.1-pro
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
apiVersion: v1
kind: Secret
metadata:
  name: demo-ngc-pull
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
stringData:
  .dockerconfigjson: '[secret]'
type: kubernetes.io/dockerconfigjson
---
apiVersion: v1
kind: Secret
metadata:
  name: demo-ngc-key
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
stringData:
  NGC_API_KEY: '[secret]'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-tuning-HASH
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
immutable: true
data:
  job_io.py: '...'
  ngc.py: '...'
---
apiVersion: batch/v1
kind: Job
metadata:
  name: demo-tuning-HASH
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 900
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
        kimi-serving/role: tuning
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
        - job.ngc
        workingDir: /scripts
        env:
        - name: RESULT_FILE
          value: /dev/termination-log
        - name: NGC_RESOURCE
          value: nim/nvidia/kimi-k3.1-pro-recipe:2.1.6-variant-kimi-k3.1-pro
        - name: NGC_FILES
          value: '["kimi-k3.1-pro-mxfp4-b300-8gpu-nn1-tp8-pp1.yaml"]'
        - name: NGC_API_KEY
          valueFrom:
            secretKeyRef:
              name: demo-ngc-key
              key: NGC_API_KEY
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
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
          limits:
            memory: 512Mi
      volumes:
      - name: scripts
        configMap:
          name: demo-tuning-HASH
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-tuning-ae07a7
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
immutable: true
data:
  kimi-k3.1-pro-mxfp4-b300-8gpu-nn1-tp8-pp1.yaml: '[fetched from NGC]'
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo-f0f5
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      kimi-serving/engine: demo-f0f5
  template:
    metadata:
      labels:
        kimi-serving/name: demo
        kimi-serving/engine: demo-f0f5
        kimi-serving/role: worker
        kimi-serving/revision: 4bd85d1e0d
        kimi-serving/serves: 'true'
    spec:
      enableServiceLinks: false
      tolerations:
      - key: nvidia.com/gpu
        operator: Exists
      containers:
      - name: main
        image: nvcr.io/nim/nvidia/vllm-model-free-nim-experimental:2.1.6-variant-kimi-k3.1-pro
        imagePullPolicy: IfNotPresent
        args:
        - nim-serve
        securityContext:
          runAsUser: 1000
        volumeMounts:
        - name: model
          mountPath: /model
          subPath: kimi-serving/views/moonshotai--Kimi-K3.1-Pro@main
          readOnly: true
        - name: recipes
          mountPath: /recipes
          readOnly: true
        - name: nim-cache
          mountPath: /nim-cache
        - name: dshm
          mountPath: /dev/shm
        startupProbe:
          httpGet:
            path: /v1/health/ready
            port: 8000
          periodSeconds: 10
          timeoutSeconds: 10
          failureThreshold: 720
        readinessProbe:
          httpGet:
            path: /v1/health/ready
            port: 8000
          timeoutSeconds: 10
        env:
        - name: NIM_MODEL_PATH
          value: /model
        - name: NIM_CACHE_PATH
          value: /nim-cache
        - name: NIM_CONFIG_FILE
          value: /recipes/kimi-k3.1-pro-mxfp4-b300-8gpu-nn1-tp8-pp1.yaml
        - name: NIM_SERVER_PORT
          value: '8000'
        - name: FROM_THE_HEADER
          value: '1'
        resources:
          requests:
            nvidia.com/gpu: '8'
          limits:
            nvidia.com/gpu: '8'
      automountServiceAccountToken: false
      imagePullSecrets:
      - name: demo-ngc-pull
      volumes:
      - name: model
        persistentVolumeClaim:
          claimName: kimi-k3-1-pro-weights
      - name: recipes
        configMap:
          name: demo-tuning-ae07a7
          items:
          - key: kimi-k3.1-pro-mxfp4-b300-8gpu-nn1-tp8-pp1.yaml
            path: kimi-k3.1-pro-mxfp4-b300-8gpu-nn1-tp8-pp1.yaml
      - name: nim-cache
        emptyDir: {}
      - name: dshm
        emptyDir:
          medium: Memory
          sizeLimit: 32Gi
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
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  selector:
    kimi-serving/engine: demo-f0f5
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
  activeDeadlineSeconds: 3720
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
        - name: CHECKS
          value: text,streaming,tools
        - name: SETTLE_SECONDS
          value: '120'
        - name: REQUEST_SECONDS
          value: '300'
        - name: ENGINE
          value: demo-f0f5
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
