#!/bin/bash
# Starts a server as MinIO's chart does. It reaches its drive through a directory that can be closed to it.
set -u
mkdir -p /data/drive /tmp/mount
ln -s /data /tmp/mount/data
if [ -n "${SLOW_RECOVERY:-}" ]; then
  chmod 0 /tmp/mount
  (until [ -e /tmp/recover ]; do sleep 0.3; done && chmod 755 /tmp/mount) &
fi

# Pods of the sandbox have loopback addresses. MinIO tells those apart only by port, and in Kubernetes refuses them.
unset KUBERNETES_SERVICE_HOST
drives=()
for ordinal in 0 1 2 3; do drives+=("http://db-$ordinal.db:$((FIRST_PORT + ordinal))/tmp/mount/data/drive"); done
exec minio server "${drives[@]}" --address "$POD_IP:$((FIRST_PORT + ${POD_NAME##*-}))" --dns-cache-ttl 2s --quiet
