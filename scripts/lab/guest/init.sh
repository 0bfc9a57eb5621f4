#!/bin/sh
# Process 1 of a guest. The kernel's command line sets lab_node, index, zone, pool and port.
if [ $$ != 1 ] || [ -z "${lab_node:-}" ]; then
  echo 'This runs only as the init of a guest of the lab.' >&2
  exit 1
fi
set -e
: "${index:?}" "${zone:?}" "${pool:?}" "${port:?}"
export PATH=/usr/sbin:/usr/bin:/bin

mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir -p /dev/pts /dev/shm
mount -t devpts pts /dev/pts
mount -t tmpfs run /run
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tracefs tracing /sys/kernel/tracing
/usr/bin/mount --make-rshared /
ln -sf /proc/mounts /etc/mtab
hostname "$lab_node"
echo "127.0.0.1 localhost $lab_node" >/etc/hosts
: >/etc/resolv.conf
printf '%032d\n' "$index" >/etc/machine-id

# eth0 reaches only the API server. QEMU takes pods for neighbours there, so we answer in their names.
ip link set lo up
ip addr add 10.96.0.15/24 dev eth0
ip link set eth0 up
ip route add default via 10.96.0.2
sysctl -q -w net.ipv4.ip_forward=1 net.ipv4.conf.eth0.proxy_arp=1 net.ipv4.neigh.eth0.proxy_delay=0

# eth1 joins every guest's pods in one network.
brctl addbr pods
brctl addif pods eth1
ip link set pods address "52:54:00:00:01:0$index"
ip addr add "10.244.$index.1/16" dev pods
ip link set eth1 up
ip link set pods up

mkdir -p /etc/cni/net.d /etc/containerd
cat >/etc/cni/net.d/pods.conf <<JSON
{
  "cniVersion": "0.4.0", "name": "pods", "type": "bridge", "bridge": "pods",
  "ipam": {
    "type": "host-local",
    "ranges": [[{"subnet": "10.244.0.0/16", "rangeStart": "10.244.$index.2", "rangeEnd": "10.244.$index.254"}]],
    "routes": [{"dst": "0.0.0.0/0", "gw": "10.244.$index.1"}]
  }
}
JSON
cat >/etc/containerd/config.toml <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "lab.test/pause:1"
TOML
cat >/etc/kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
port: $port
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}, x509: {clientCAFile: /share/ca.crt}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
YAML

logs=/share/logs/$lab_node
containerd >"$logs-containerd.log" 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
for image in /share/images/*.tar; do ctr --namespace k8s.io images import "$image"; done
node /share/csi-plugin.cjs >"$logs-csi.log" 2>&1 &
kubelet --config /etc/kubelet.yaml --kubeconfig /share/kubeconfig --cloud-provider external \
  --housekeeping-interval 60s --node-labels "topology.kubernetes.io/zone=$zone,pool=$pool" >"$logs-kubelet.log" 2>&1 &
wait $!
