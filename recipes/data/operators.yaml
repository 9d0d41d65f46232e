# One release of each per cluster, so the names are fixed.
operators:
  infera:
    chart: oci://docker.io/rocm/infera-operator
    version: "0.1.0"
    release: infera-operator
    namespace: infera-system
    crd: inferadeployments.infera.amd.com
    images: {image.repository: docker.io/rocm/infera}
  dynamo:
    chart: dynamo-platform
    repository: https://helm.ngc.nvidia.com/nvidia/ai-dynamo
    version: "1.7.0"
    release: dynamo-platform
    namespace: dynamo-system
    crd: dynamographdeployments.nvidia.com
    images:
      dynamo-operator.controllerManager.manager.image.repository: nvcr.io/nvidia/ai-dynamo/kubernetes-operator
  dra:
    chart: oci://registry.k8s.io/dra-driver-nvidia/charts/dra-driver-nvidia-gpu
    version: "0.4.1"
    release: dra-driver-nvidia-gpu
    namespace: dra-driver-nvidia-gpu
    crd: computedomains.resource.nvidia.com
    # GPUs stay with the device plugin. The chart refuses to render with both.
    values: {resources: {gpus: {enabled: false}}}
    images: {image.repository: registry.k8s.io/dra-driver-nvidia/dra-driver-nvidia-gpu}
  lws:
    chart: oci://registry.k8s.io/lws/charts/lws
    version: "0.8.0"
    release: lws
    namespace: lws-system
    crd: leaderworkersets.leaderworkerset.x-k8s.io
    images: {image.manager.repository: registry.k8s.io/lws/lws}
