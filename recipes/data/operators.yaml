# One release of each per cluster, so the names are fixed.
# `images` is what `images.registry` alone moves: adding to it would upgrade users' operators.
# `parts` is every image of that `version`, and has to change with it.
operators:
  infera:
    chart: oci://docker.io/rocm/infera-operator
    version: "0.1.0"
    release: infera-operator
    namespace: infera-system
    crd: inferadeployments.infera.amd.com
    images: {image.repository: docker.io/rocm/infera}
    parts:
      operator:
        pullSecretsAt: imagePullSecrets
        images:
          - {image: "docker.io/rocm/infera:operator-v0.1.0", repositoryAt: image.repository, tagAt: image.tag}
  dynamo:
    chart: dynamo-platform
    repository: https://helm.ngc.nvidia.com/nvidia/ai-dynamo
    version: "1.7.0"
    oneMinorAtATime: true
    release: dynamo-platform
    namespace: dynamo-system
    crd: dynamographdeployments.nvidia.com
    images:
      dynamo-operator.controllerManager.manager.image.repository: nvcr.io/nvidia/ai-dynamo/kubernetes-operator
    unconfirmed: >-
      its images were read from the release notes and from development sources, not from the
      released chart
    parts:
      operator:
        pullSecretsAt: dynamo-operator.imagePullSecrets
        images:
          - image: nvcr.io/nvidia/ai-dynamo/kubernetes-operator:1.7.0
            repositoryAt: dynamo-operator.controllerManager.manager.image.repository
            tagAt: dynamo-operator.controllerManager.manager.image.tag
      upgrade-preflight:
        pullSecretsAt: dynamo-operator.upgradePreflight.job.imagePullSecrets
        images:
          - {image: "docker.io/library/python:3.12-slim", at: dynamo-operator.upgradePreflight.job.image}
      grove:
        when: global.grove.install
        pullSecretsAt: grove.imagePullSecrets
        images:
          - image: ghcr.io/ai-dynamo/grove/grove-operator:v0.2.0-beta1
            repositoryAt: grove.image.repository
            tagAt: grove.image.tag
          - image: ghcr.io/ai-dynamo/grove/grove-install-crds:v0.2.0-beta1
            repositoryAt: grove.crdInstaller.image.repository
            tagAt: grove.crdInstaller.image.tag
          # Grove adds it to a pod that waits for others, tagged with the operator's own version.
          - image: ghcr.io/ai-dynamo/grove/grove-initc:v0.2.0-beta1
            repositoryAt: grove.deployment.env
            variable: GROVE_INIT_CONTAINER_IMAGE
            tagAt: grove.image.tag
      kai-scheduler:
        when: global.kai-scheduler.install
        pullSecretsAt: kai-scheduler.global.imagePullSecrets
        images:
          - &kai
            image: ghcr.io/kai-scheduler/kai-scheduler/operator:v0.17.0
            registryAt: kai-scheduler.global.registry
            tagAt: kai-scheduler.global.tag
          - {<<: *kai, image: "ghcr.io/kai-scheduler/kai-scheduler/admission:v0.17.0"}
          - {<<: *kai, image: "ghcr.io/kai-scheduler/kai-scheduler/binder:v0.17.0"}
          - {<<: *kai, image: "ghcr.io/kai-scheduler/kai-scheduler/crd-upgrader:v0.17.0"}
          - {<<: *kai, image: "ghcr.io/kai-scheduler/kai-scheduler/podgroupcontroller:v0.17.0"}
          - {<<: *kai, image: "ghcr.io/kai-scheduler/kai-scheduler/podgrouper:v0.17.0"}
          - {<<: *kai, image: "ghcr.io/kai-scheduler/kai-scheduler/queuecontroller:v0.17.0"}
          - {<<: *kai, image: "ghcr.io/kai-scheduler/kai-scheduler/scheduler:v0.17.0"}
          # The chart names these to KAI's operator, which starts them for features that are off.
          - {<<: *kai, image: "ghcr.io/kai-scheduler/kai-scheduler/nodescaleadjuster:v0.17.0"}
          - {<<: *kai, image: "ghcr.io/kai-scheduler/kai-scheduler/numa-placement-exporter:v0.17.0"}
          - {<<: *kai, image: "ghcr.io/kai-scheduler/kai-scheduler/resourcereservation:v0.17.0"}
          - {<<: *kai, image: "ghcr.io/kai-scheduler/kai-scheduler/scalingpod:v0.17.0"}
      kai-queue-wait:
        when: global.kai-scheduler.install
        pullSecretsAt: kaiQueueWait.imagePullSecrets
        images:
          - {image: "registry.k8s.io/kubectl:v1.34.12", at: kaiQueueWait.image}
      nats:
        when: global.nats.install
        images:
          - image: nats:2.10.21-alpine
            repositoryAt: nats.container.image.repository
            tagAt: nats.container.image.tag
          - image: natsio/nats-server-config-reloader:0.16.0
            repositoryAt: nats.reloader.image.repository
            tagAt: nats.reloader.image.tag
  dra:
    chart: oci://registry.k8s.io/dra-driver-nvidia/charts/dra-driver-nvidia-gpu
    version: "0.4.1"
    release: dra-driver-nvidia-gpu
    namespace: dra-driver-nvidia-gpu
    crd: computedomains.resource.nvidia.com
    # GPUs stay with the device plugin. The chart refuses to render with both.
    values: {resources: {gpus: {enabled: false}}}
    images: {image.repository: registry.k8s.io/dra-driver-nvidia/dra-driver-nvidia-gpu}
    parts:
      operator:
        pullSecretsAt: imagePullSecrets
        images:
          - image: registry.k8s.io/dra-driver-nvidia/dra-driver-nvidia-gpu:v0.4.1
            repositoryAt: image.repository
            tagAt: image.tag
  lws:
    chart: oci://registry.k8s.io/lws/charts/lws
    # Before 0.9, the end of an old rank also restarts the new leader.
    version: "0.10.0"
    oldestVersion: "0.8.0"
    release: lws
    namespace: lws-system
    crd: leaderworkersets.leaderworkerset.x-k8s.io
    images: {image.manager.repository: registry.k8s.io/lws/lws}
    parts:
      operator:
        pullSecretsAt: imagePullSecrets
        images:
          - image: registry.k8s.io/lws/lws:v0.10.0
            repositoryAt: image.manager.repository
            tagAt: image.manager.tag
