#!/bin/bash
# Starts a node as Bitnami's image does: nodes.conf is on the volume, and the node announces its pod's address.
set -u
password=$(<"$REDIS_PASSWORD_FILE")
# With the wrong password, a replica is in the cluster, and can't sync.
redis-server - <<END &
bind $POD_IP
bind-source-addr $POD_IP
port $REDIS_PORT_NUMBER
dir /data
appendonly yes
save ""
requirepass $password
masterauth $password${SLOW_RECOVERY:-}
repl-diskless-sync-delay 0
cluster-enabled yes
cluster-config-file /data/nodes.conf
cluster-announce-ip $POD_IP
END
server=$!
trap 'kill $server' TERM

if [ -n "${SLOW_RECOVERY:-}" ]; then
  until [ -e /tmp/recover ]; do sleep 0.3 && kill -0 $server || exit; done
  REDISCLI_AUTH=$password redis-cli -h "$POD_IP" -p "$REDIS_PORT_NUMBER" config set masterauth "$password"
fi
while kill -0 $server; do wait; done 2>/dev/null
