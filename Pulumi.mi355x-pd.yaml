# Kimi-K3 on AMD Infera: prefill and decode on two MI355X nodes that share a RoCE fabric.
config:
  kimi-serving:model: kimi-k3
  kimi-serving:gpu: mi355x
  kimi-serving:topology: disaggregated
  # CHANGE: a ReadWriteMany storage class of your cluster (kubectl get storageclass).
  kimi-serving:cache:
    storageClass: shared-nvme
  # CHANGE: gidIndex is the routable RoCE v2 index of your nodes (show_gids).
  # Set libionic to false unless the nodes have AMD ionic NICs.
  kimi-serving:workers:
    rdma:
      gidIndex: 1
      libionic: true
  # CHANGE: the repository is gated. Run: pulumi config set --secret hfToken
  # A change of the workers is an outage. With two spare nodes, blueGreen avoids it.
  kimi-serving:rollout: {strategy: rolling}
