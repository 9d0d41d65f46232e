helm:
  chart: oci://registry.k8s.io/lws/charts/lws
  repository: null
  version: 0.8.0
  release: lws
  namespace: lws-system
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
  completions: 2
  parallelism: 2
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
  uses: lws
  installs: lws
  retains: lws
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
          value: '["head.yaml","worker1.yaml"]'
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
  name: demo-tuning-56b4ed
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
immutable: true
data:
  head.yaml: '[fetched from NGC]'
  worker1.yaml: '[fetched from NGC]'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-await-head-97af06
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
immutable: true
data:
  await_name.py: '...'
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: demo-b8c8
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  replicas: 1
  startupPolicy: LeaderCreated
  rolloutStrategy:
    type: RollingUpdate
    rollingUpdateConfiguration:
      maxSurge: 0
      maxUnavailable: 1
  leaderWorkerTemplate:
    size: 2
    restartPolicy: RecreateGroupOnPodRestart
    leaderTemplate:
      metadata:
        labels:
          kimi-serving/name: demo
          kimi-serving/engine: demo-b8c8
          kimi-serving/role: worker
          kimi-serving/revision: 20593e915b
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
            capabilities:
              add:
              - IPC_LOCK
            privileged: true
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
          - name: ib
            mountPath: /dev/infiniband
          startupProbe:
            httpGet:
              path: /v1/health/ready
              port: 38083
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 720
          readinessProbe:
            httpGet:
              path: /v1/health/ready
              port: 38083
            timeoutSeconds: 10
          env:
          - name: NIM_MODEL_PATH
            value: /model
          - name: NIM_CACHE_PATH
            value: /nim-cache
          - name: NIM_CONFIG_FILE
            value: /recipes/rank-0.yaml
          - name: NIM_SERVER_PORT
            value: '38083'
          - name: BACKEND_TYPE
            value: vllm
          - name: NIM_WORKSPACE_PATH
            value: /model
          - name: NIM_RUNTIME_CACHE_PATH
            value: /nim-cache/runtime-cache
          - name: NIM_TRUST_CUSTOM_CODE
            value: '1'
          - name: NIM_NODE_MANAGER_PORT
            value: '29541'
          - name: NIM_BACKEND_HOST
            value: 127.0.0.1
          - name: NIM_BACKEND_PORT
            value: '38082'
          - name: NIM_PRIMARY_NODE
            valueFrom:
              fieldRef:
                fieldPath: status.podIP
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
            name: demo-tuning-56b4ed
            items:
            - key: head.yaml
              path: rank-0.yaml
            - key: worker1.yaml
              path: rank-1.yaml
        - name: nim-cache
          emptyDir: {}
        - name: dshm
          emptyDir:
            medium: Memory
            sizeLimit: 32Gi
        - name: ib
          hostPath:
            path: /dev/infiniband
            type: Directory
        - name: start-check-script
          configMap:
            name: demo-start-check-HASH
        hostNetwork: true
        dnsPolicy: ClusterFirstWithHostNet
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
    workerTemplate:
      metadata:
        labels:
          kimi-serving/name: demo
          kimi-serving/engine: demo-b8c8
          kimi-serving/role: worker
          kimi-serving/revision: 20593e915b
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
            capabilities:
              add:
              - IPC_LOCK
            privileged: true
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
          - name: ib
            mountPath: /dev/infiniband
          env:
          - name: NIM_MODEL_PATH
            value: /model
          - name: NIM_CACHE_PATH
            value: /nim-cache
          - name: NIM_CONFIG_FILE
            value: /recipes/rank-$(LWS_WORKER_INDEX).yaml
          - name: NIM_SERVER_PORT
            value: '38083'
          - name: BACKEND_TYPE
            value: vllm
          - name: NIM_WORKSPACE_PATH
            value: /model
          - name: NIM_RUNTIME_CACHE_PATH
            value: /nim-cache/runtime-cache
          - name: NIM_TRUST_CUSTOM_CODE
            value: '1'
          - name: NIM_NODE_MANAGER_PORT
            value: '29541'
          - name: NIM_BACKEND_HOST
            value: 127.0.0.1
          - name: NIM_BACKEND_PORT
            value: '38082'
          - name: NIM_PRIMARY_NODE
            value: $(LWS_LEADER_ADDRESS)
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
            name: demo-tuning-56b4ed
            items:
            - key: head.yaml
              path: rank-0.yaml
            - key: worker1.yaml
              path: rank-1.yaml
        - name: nim-cache
          emptyDir: {}
        - name: dshm
          emptyDir:
            medium: Memory
            sizeLimit: 32Gi
        - name: ib
          hostPath:
            path: /dev/infiniband
            type: Directory
        - name: scripts
          configMap:
            name: demo-await-head-97af06
        - name: start-check-script
          configMap:
            name: demo-start-check-HASH
        hostNetwork: true
        dnsPolicy: ClusterFirstWithHostNet
        initContainers:
        - name: await-head
          image: python:3.12-slim
          command:
          - python3
          - -m
          - job.await_name
          workingDir: /scripts
          env:
          - name: RESULT_FILE
            value: /dev/termination-log
          - name: HOST
            value: $(LWS_LEADER_ADDRESS)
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
    kimi-serving/engine: demo-b8c8
    kimi-serving/serves: 'true'
  ports:
  - name: http
    port: 8000
    targetPort: 38083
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
          value: demo-b8c8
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
