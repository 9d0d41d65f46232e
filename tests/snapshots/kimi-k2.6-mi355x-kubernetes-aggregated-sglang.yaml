apiVersion: v1
kind: Namespace
metadata:
  name: kimi-serving
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: kimi-k2-6-weights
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
  bucket.py: '[script bucket.py]'
  download.py: '[script download.py]'
  files.py: '[script files.py]'
  folder.py: '[script folder.py]'
  hub.py: '[script hub.py]'
  job_io.py: '[script job_io.py]'
  layout.py: '[script layout.py]'
  leases.py: '[script leases.py]'
  meter.py: '[script meter.py]'
  pinning.py: '[script pinning.py]'
  rclone.py: '[script rclone.py]'
  resolve.py: '[script resolve.py]'
  shares.py: '[script shares.py]'
  source.py: '[script source.py]'
  staged.py: '[script staged.py]'
  store.py: '[script store.py]'
  stored.py: '[script stored.py]'
  streams.py: '[script streams.py]'
  transfer.py: '[script transfer.py]'
  volume.py: '[script volume.py]'
  web.py: '[script web.py]'
---
apiVersion: batch/v1
kind: Job
metadata:
  name: demo-download-HASH
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
  annotations:
    kimi-serving/uses: '{"volume": {"persistentVolumeClaim": {"claimName": "kimi-k2-6-weights"}}, "checkpoints": [{"repo": "moonshotai/Kimi-K2.6", "revision": "main"}]}'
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
          value: '[{"repo":"moonshotai/Kimi-K2.6","revision":"main"}]'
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
          claimName: kimi-k2-6-weights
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
  files.py: '[script files.py]'
  job_io.py: '[script job_io.py]'
  layout.py: '[script layout.py]'
  shares.py: '[script shares.py]'
  start_check.py: '[script start_check.py]'
  store.py: '[script store.py]'
  stored.py: '[script stored.py]'
  volume.py: '[script volume.py]'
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
        image: docker.io/lmsysorg/sglang:v0.5.9-rocm700-mi35x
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
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  selector:
    matchLabels:
      kimi-serving/engine: demo-a049
  template:
    metadata:
      labels:
        kimi-serving/name: demo
        kimi-serving/engine: demo-a049
        kimi-serving/role: worker
        kimi-serving/revision: fb4c609f75
        kimi-serving/serves: 'true'
    spec:
      enableServiceLinks: false
      tolerations:
      - key: amd.com/gpu
        operator: Exists
      containers:
      - name: main
        image: docker.io/lmsysorg/sglang:v0.5.9-rocm700-mi35x
        imagePullPolicy: IfNotPresent
        command:
        - sglang
        - serve
        args:
        - --model-path
        - moonshotai/Kimi-K2.6
        - --served-model-name
        - moonshotai/Kimi-K2.6
        - --host
        - 0.0.0.0
        - --port
        - '30000'
        - --enable-metrics
        - --tp-size
        - '4'
        - --trust-remote-code
        - --reasoning-parser
        - kimi_k2
        - --tool-call-parser
        - kimi_k2
        - --mem-fraction-static
        - '0.8'
        - --kv-cache-dtype
        - fp8_e4m3
        ports:
        - name: http
          containerPort: 30000
        startupProbe:
          httpGet:
            path: /health
            port: 30000
          periodSeconds: 10
          timeoutSeconds: 30
          failureThreshold: 360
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
          value: /model-cache/kimi-serving/homes/Kimi-K2.6-11c7345d7f
        - name: HF_HUB_OFFLINE
          value: '1'
        - name: HF_MODULES_CACHE
          value: /tmp/hf_modules
        - name: SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION
          value: '0'
        - name: SGLANG_USE_AITER
          value: '1'
        - name: SGLANG_ROCM_FUSED_DECODE_MLA
          value: '0'
        resources:
          requests:
            amd.com/gpu: '4'
            cpu: '16'
            memory: 256Gi
          limits:
            amd.com/gpu: '4'
        lifecycle:
          preStop:
            exec:
              command:
              - timeout
              - '605'
              - sh
              - -c
              - 'sleep 5; while grep -Eqs ''^ *[0-9]+: [0-9A-F]+:7530 [0-9A-F:]+ 01 '' /proc/net/tcp /proc/net/tcp6; do sleep 1; done'
      automountServiceAccountToken: false
      volumes:
      - name: model-cache
        persistentVolumeClaim:
          claimName: kimi-k2-6-weights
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
          value: '["kimi-serving/views/moonshotai--Kimi-K2.6@main"]'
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
      terminationGracePeriodSeconds: 660
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: demo-a049-worker
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  minAvailable: 0
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      kimi-serving/engine: demo-a049
      kimi-serving/role: worker
---
apiVersion: v1
kind: Service
metadata:
  name: demo-a049-direct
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
kind: Service
metadata:
  name: demo-stable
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
kind: Service
metadata:
  name: demo-next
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
kind: Service
metadata:
  name: demo
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  selector:
    kimi-serving/name: demo
    kimi-serving/role: proxy
  ports:
  - name: http
    port: 8000
    targetPort: 8080
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-shares
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-proxy-HASH
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
immutable: true
data:
  nginx.conf: |
    # {"service":"demo-stable","namespace":"kimi-serving","checksKeys":false,"endsTls":false,"timeoutSeconds":3600,"maxBodyBytes":201326592,"mostRequests":7158,"isOpen":true,"nextService":"demo-next","spillOverAt":64}
    load_module modules/ngx_http_js_module.so;
    daemon off;
    pid /tmp/nginx.pid;
    # While an engine has no Ready pod, each look-up of its pods would be logged as an error.
    error_log stderr crit;
    # Not auto, which would count every core of a GPU node.
    worker_processes 2;
    worker_rlimit_nofile 16384;
    # A request takes two connections.
    events { worker_connections 7158; }

    http {
        client_body_temp_path /tmp/client_body;
        proxy_temp_path /tmp/proxy;
        fastcgi_temp_path /tmp/fastcgi;
        uwsgi_temp_path /tmp/uwsgi;
        scgi_temp_path /tmp/scgi;
        # A request's error would be logged with its query, where some clients put their key.
        error_log /dev/null emerg;
        # For the names of 100 keys at their longest.
        map_hash_bucket_size 256;
        map_hash_max_size 8192;
        variables_hash_bucket_size 256;
        variables_hash_max_size 4096;
        server_tokens off;
        default_type application/json;
        types { }
        log_format json escape=json '{"time":"$time_iso8601","client":"$client","key":"$key_name","track":"$track","method":"$request_method","path":"$uri","status":$status,"seconds":$request_time,"bytes":$body_bytes_sent,"upstream":"$upstream_status","replica":"$upstream_addr"}';
        access_log /dev/stdout json;
        recursive_error_pages on;

        client_max_body_size 0;
        client_body_buffer_size 128k;
        send_timeout 604800s;
        # Longer than a load balancer's idle timeout, so that it is the one to close.
        keepalive_timeout 650s;
        # A pod that is stopping answers a kept connection's next request, and only then closes it.
        keepalive_min_timeout 6s;
        proxy_connect_timeout 10s;
        proxy_read_timeout 604800s;
        proxy_send_timeout 604800s;
        proxy_http_version 1.1;
        proxy_buffering off;
        proxy_request_buffering off;
        proxy_ignore_headers X-Accel-Redirect X-Accel-Buffering;
        # A connection per request, so that the Service spreads them and follows a new engine.
        proxy_set_header Authorization $engine_authorization;
        map $http_upgrade $connection_kind { "" close; default upgrade; }
        underscores_in_headers on;
        large_client_header_buffers 4 64k;
        proxy_set_header Connection $connection_kind;
        proxy_set_header Upgrade $http_upgrade;
        resolver 127.0.0.1:18053 valid=1s;
        resolver_timeout 1s;
        map $upstream $engine_host { stable demo-stable.kimi-serving.svc:8000; next demo-next.kimi-serving.svc:8000; }
        proxy_set_header Host $engine_host;
        upstream stable { server demo-stable.kimi-serving.svc:8000 max_fails=0; server demo-next.kimi-serving.svc:8000 max_fails=0 backup; keepalive_requests 1; }
        upstream next { server demo-next.kimi-serving.svc:8000 max_fails=0; server demo-stable.kimi-serving.svc:8000 max_fails=0 backup; keepalive_requests 1; }
        map $conversation $lot { "" $request_id; default $conversation; }
        split_clients $lot $drawn { * stable; }
        map $lot $percentile { "~([0-9])[a-f]*([0-9])" $1$2; default 00; }
        map $http_x_kimi_track $asked { stable stable; default ""; }
        map $upstream $pods_step { ~^canary canary; default replicas; }
        # A colon stands before the addresses of a later step, and a comma before a second attempt's.
        map "$step $upstream $upstream_addr" $track {
            "~^(canary |service canary(.* : )?[^,]*$)" canary;
            default stable;
        }
        upstream stable-replicas { zone stable-replicas 1m; hash $conversation consistent; server demo-stable service=http resolve max_fails=0 max_conns=64; keepalive_requests 1; }
        upstream stable-queue { zone stable-queue 1m; hash $conversation consistent; server demo-stable service=http resolve max_fails=0; keepalive_requests 1; }
        upstream next-replicas { zone next-replicas 1m; hash $conversation consistent; server demo-next service=http resolve max_fails=0 max_conns=64; keepalive_requests 1; }
        upstream next-queue { zone next-queue 1m; hash $conversation consistent; server demo-next service=http resolve max_fails=0; keepalive_requests 1; }
        # The last step's attempts come after the last colon.
        map "$upstream $step $upstream_bytes_sent" $was_sent {
            volatile; "~^(stable|next) (replicas|queue) (.*:)?[^:]*[1-9][^:]*$" 1;
        }
        # njs's own engine frees nothing until a request ends.
        js_engine qjs;
        js_path /proxy/config;
        js_import request.js;
        map "$http_x_claude_code_session_id\n$http_session_id\n$http_x_session_affinity\n$http_x_session_id" $session { "~(.+)" $1; }
        # A body that may not fit nginx's buffer is read from a file.
        map $content_length $reader { "~^[0-9]{1,5}$" @read; default @read_file; }
        js_var $by_conversation "yes";
        js_var $media_keys "";
        js_var $always_filtered_bytes "4000000";
        js_var $model_aliases "";
        js_var $conversation "";
        js_var $asks_usage "";

        geo $key_name { default all; }
        map "" $client { default $remote_addr; }

        server {
            listen 8080;
            include /tmp/listen-ipv6.conf*;
            set $engine_authorization $http_authorization;
            include /proxy/engine-key/header.conf*;
            set $upstream stable;
            set $step "";
            set $challenge "";
            set $retry_after "";
            # Tells an nginx in front not to buffer either.
            add_header X-Accel-Buffering no;
            add_header WWW-Authenticate $challenge always;
            add_header Retry-After $retry_after always;


            location = /healthz { access_log off; if (!-f /proxy/run/discovered) { return 503; } return 200 '{}'; }
            location / {
                set $route "";
                try_files /none @engine;
            }
            location = /v1/chat/completions {
                set $route /v1/chat/completions;
                try_files /none $reader;
            }
            location = /v1/completions {
                set $route /v1/completions;
                try_files /none $reader;
            }
            location = /v1/responses {
                set $route /v1/responses;
                try_files /none $reader;
            }
            location = /v1/messages {
                set $route /v1/messages;
                try_files /none $reader;
            }
            location = /v1/messages/count_tokens {
                set $route /v1/messages/count_tokens;
                try_files /none $reader;
            }
            location @read {
                js_content request.read;
            }
            location @read_file {
                client_body_in_file_only clean;
                js_content request.read;
            }
            location @engine {
                if (-f /proxy/shares/canary) { set $upstream $drawn; }
                if ($asked) { set $upstream $asked; }
                if (-f /proxy/shares/moved-$upstream-$percentile) { set $upstream next; }
                set $first service;
                if ($conversation) { set $first $pods_step; }
                error_page 419 = @$first;
                return 419;
            }
            location @service {
                if ($was_sent) { return 502; }
                set $step service;
                proxy_pass http://$upstream;
            }
            location @replicas {
                if ($was_sent) { return 502; }
                set $step replicas;
                error_page 502 = @queue;
                error_page 504 = @timeout;
                proxy_next_upstream error timeout http_503 non_idempotent;
                proxy_next_upstream_tries 2;
                proxy_next_upstream_timeout 30s;
                proxy_pass http://$upstream-replicas;
            }
            location @queue {
                if ($was_sent) { return 502; }
                set $step queue;
                error_page 502 = @service;
                error_page 504 = @timeout;
                proxy_next_upstream error timeout http_503 non_idempotent;
                proxy_next_upstream_tries 2;
                proxy_next_upstream_timeout 30s;
                proxy_pass http://$upstream-queue;
            }
            error_page 401 = @invalid_api_key;
            location @invalid_api_key {
                client_max_body_size 0;
                set $challenge Bearer;
                return 401 '{"error": {"message": "Send a valid API key as Authorization: Bearer KEY.", "type": "invalid_request_error", "code": "invalid_api_key"}}';
            }
            error_page 404 = @not_found;
            location @not_found {
                client_max_body_size 0;
                return 404 '{"error": {"message": "Only the inference routes are served here.", "type": "invalid_request_error", "code": "not_found"}}';
            }
            error_page 405 = @method_not_allowed;
            location @method_not_allowed {
                client_max_body_size 0;
                return 405 '{"error": {"message": "This route does not take that method.", "type": "invalid_request_error", "code": "method_not_allowed"}}';
            }
            error_page 413 = @request_too_large;
            location @request_too_large {
                client_max_body_size 0;
                return 413 '{"error": {"message": "The request is larger than this endpoint accepts.", "type": "invalid_request_error", "code": "request_too_large"}}';
            }
            error_page 502 = @unavailable;
            location @unavailable {
                client_max_body_size 0;
                return 503 '{"error": {"message": "The model is loading, paused or down.", "type": "server_error", "code": "unavailable"}}';
            }
            error_page 504 = @timeout;
            location @timeout {
                client_max_body_size 0;
                return 504 '{"error": {"message": "The model did not answer in time.", "type": "server_error", "code": "timeout"}}';
            }
        }
    }
  json_walker.js: '[script json_walker.js]'
  request.js: '[script request.js]'
  usage.js: '[script usage.js]'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-listen-HASH
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
immutable: true
data:
  job_io.py: '[script job_io.py]'
  listen_ipv6.py: '[script listen_ipv6.py]'
---
apiVersion: v1
kind: Service
metadata:
  name: demo-proxy
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  selector:
    kimi-serving/name: demo
    kimi-serving/role: proxy
  ports:
  - name: http
    port: 8000
    targetPort: 8080
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: demo-proxy
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      kimi-serving/name: demo
      kimi-serving/role: proxy
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-discovery-HASH
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
immutable: true
data:
  discovery.py: '[script discovery.py]'
  kube_api.py: '[script kube_api.py]'
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: demo-proxy
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: demo-proxy
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
rules:
- apiGroups:
  - ''
  resources:
  - pods
  - services
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: demo-proxy
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: demo-proxy
subjects:
- kind: ServiceAccount
  name: demo-proxy
  namespace: kimi-serving
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo-proxy
  namespace: kimi-serving
  labels:
    kimi-serving/name: demo
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 100%
      maxUnavailable: 0
  selector:
    matchLabels:
      kimi-serving/name: demo
      kimi-serving/role: proxy
  template:
    metadata:
      labels:
        kimi-serving/name: demo
        kimi-serving/role: proxy
        kimi-serving/revision: 1eb9f1535a
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 605
      tolerations:
      - key: amd.com/gpu
        operator: Exists
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            kimi-serving/name: demo
            kimi-serving/role: proxy
      initContainers:
      - name: ipv6
        image: python:3.12-slim
        command:
        - python3
        - -m
        - job.listen_ipv6
        workingDir: /scripts
        env:
        - name: RESULT_FILE
          value: /dev/termination-log
        - name: FOLDER
          value: /tmp
        - name: DIRECTIVES
          value: '{"listen-ipv6.conf": "listen [::]:8080;", "usage-ipv6.conf": "listen [::]:19145;"}'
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
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - name: listen
          mountPath: /scripts/job
          readOnly: true
        - name: tmp
          mountPath: /tmp
        resources:
          requests:
            cpu: 100m
            memory: 64Mi
          limits:
            memory: 4Gi
      containers:
      - name: nginx
        image: nginx:1.30-alpine
        command:
        - nginx
        - -e
        - stderr
        - -c
        - /proxy/config/nginx.conf
        ports:
        - name: http
          containerPort: 8080
        readinessProbe:
          httpGet:
            path: /healthz
            port: 8080
          periodSeconds: 3
        lifecycle:
          preStop:
            exec:
              command:
              - sleep
              - '5'
        resources:
          requests:
            cpu: 100m
            memory: 64Mi
          limits:
            memory: 4Gi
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
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - name: config
          mountPath: /proxy/config
          readOnly: true
        - name: shares
          mountPath: /proxy/shares
          readOnly: true
        - name: tmp
          mountPath: /tmp
        - name: engine-key
          mountPath: /proxy/engine-key
          readOnly: true
        - name: run
          mountPath: /proxy/run
      - name: discovery
        image: python:3.12-slim
        command:
        - python3
        - -m
        - job.discovery
        workingDir: /scripts
        env:
        - name: RESULT_FILE
          value: /dev/termination-log
        - name: ACCOUNT_FOLDER
          value: /proxy/account
        - name: RUN_FOLDER
          value: /proxy/run
        - name: NAMESPACE
          value: kimi-serving
        - name: SELECTOR
          value: kimi-serving/name=demo
        - name: REVISION_LABEL
          value: kimi-serving/revision
        - name: REVISION
          valueFrom:
            fieldRef:
              fieldPath: metadata.labels['kimi-serving/revision']
        - name: PEER_PORT
          value: '18081'
        - name: DNS_HOST
          value: 127.0.0.1
        - name: DNS_PORT
          value: '18053'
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
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - name: discovery
          mountPath: /scripts/job
          readOnly: true
        - name: run
          mountPath: /proxy/run
        - name: account
          mountPath: /proxy/account
          readOnly: true
        resources:
          requests:
            cpu: 100m
            memory: 64Mi
          limits:
            memory: 1Gi
        lifecycle:
          preStop:
            exec:
              command:
              - sleep
              - '5'
      volumes:
      - name: listen
        configMap:
          name: demo-listen-HASH
      - name: config
        configMap:
          name: demo-proxy-HASH
      - name: shares
        configMap:
          name: demo-shares
          optional: true
      - name: tmp
        emptyDir: {}
      - name: engine-key
        secret:
          secretName: demo-engine-key
          items:
          - key: header.conf
            path: header.conf
          optional: true
      - name: discovery
        configMap:
          name: demo-discovery-HASH
      - name: account
        projected:
          sources:
          - serviceAccountToken:
              path: token
          - configMap:
              name: kube-root-ca.crt
              items:
              - key: ca.crt
                path: ca.crt
      - name: run
        emptyDir: {}
      serviceAccountName: demo-proxy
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
  api_keys.py: '[script api_keys.py]'
  job_io.py: '[script job_io.py]'
  pictures.py: '[script pictures.py]'
  replicas.py: '[script replicas.py]'
  replies.py: '[script replies.py]'
  smoke.py: '[script smoke.py]'
  smoke_checks.py: '[script smoke_checks.py]'
  smoke_http.py: '[script smoke_http.py]'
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
  activeDeadlineSeconds: 6240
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
          value: http://demo-a049-direct.kimi-serving.svc:8000/v1
        - name: MODEL
          value: moonshotai/Kimi-K2.6
        - name: CHECKS
          value: text,streaming,tools,reasoning
        - name: SETTLE_SECONDS
          value: '120'
        - name: REQUEST_SECONDS
          value: '300'
        - name: ENGINE
          value: demo-a049
        - name: PODS
          valueFrom:
            configMapKeyRef:
              name: demo-a049-pods
              key: pods
              optional: true
        - name: IS_UNROUTED
          valueFrom:
            configMapKeyRef:
              name: demo-a049-pods
              key: unrouted
              optional: true
        - name: CHECKS_IF_UNROUTED
          value: long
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
