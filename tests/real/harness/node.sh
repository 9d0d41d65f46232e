# A node's first process, inside its virtual machine. /mnt is the node's folder on the machine.
set -eu
export PATH=/usr/sbin:/usr/bin
. /mnt/env
cp -r /mnt/files/. /
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared /

share() {
  mkdir -p "$2"
  mount -t 9p -o "msize=512000,$3" "$1" "$2"
}
share logs /var/log cache=none
share volumes /volumes cache=mmap
share tools "$TOOLS" ro,cache=loose

hostname "$NAME"
modprobe --all overlay br_netfilter nf_conntrack
echo 1 >/proc/sys/net/ipv4/ip_forward
ip -batch /mnt/network

# An emulated processor has no time to spare for garbage, or for statistics that nothing reads.
export GOGC=400
containerd >/var/log/containerd.log 2>&1 &
if [ "$CALLS_SERVICES" ]; then
  "$KUBERNETES/kube-proxy" --config=/etc/kubernetes/kube-proxy.json >/var/log/kube-proxy.log 2>&1 &
fi
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
"$KUBERNETES/kubelet" --config=/etc/kubernetes/kubelet.json --kubeconfig=/etc/kubernetes/kubeconfig \
  --node-ip="$ADDRESS" --housekeeping-interval=10m >/var/log/kubelet.log 2>&1 &
wait -n
