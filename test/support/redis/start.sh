#!/bin/bash
# Starts a server, or with ROLE=sentinel its Sentinel. As in charts, each asks the running Sentinels who the master is,
# and keeps its configuration off the volume.
set -u
password=${REDIS_PASSWORD:-$(<"$VALKEY_PASSWORD_FILE")}
master=db-0.db
for sentinel in $SENTINELS; do
  found=$(REDISCLI_AUTH=$password timeout 5 redis-cli -h "$sentinel" -p 26379 sentinel get-master-addr-by-name main 2>&1 | head -n 1)
  if [[ $found == db-?.db ]]; then master=$found && break; fi
done

cat >/tmp/conf <<END
bind $POD_IP
bind-source-addr $POD_IP
requirepass $password
END
if [ "${ROLE:-}" = sentinel ]; then
  cat >>/tmp/conf <<END
port 26379
sentinel resolve-hostnames yes
sentinel announce-hostnames yes
sentinel announce-ip $POD_NAME.${POD_NAME%-*}
sentinel myid $(printf %s "$POD_NAME" | sha256sum | cut -c 1-40)
sentinel monitor main $master 6379 2
sentinel auth-pass main $password
sentinel down-after-milliseconds main 60000
END
  exec redis-server /tmp/conf --sentinel
fi

cat >>/tmp/conf <<END
dir /data
appendonly yes
save ""
masterauth $password
replica-announce-ip $POD_NAME.db
repl-diskless-sync-delay 0
END
[ "$master" = "$POD_NAME.db" ] || echo "replicaof $master ${REDIS_TLS_PORT:-6379}" >>/tmp/conf
[ "${REDIS_TLS_ENABLED:-}" != yes ] || cat >>/tmp/conf <<END
port 0
tls-port $REDIS_TLS_PORT
tls-replication yes
tls-cert-file $REDIS_TLS_CERT_FILE
tls-key-file $REDIS_TLS_KEY_FILE
tls-ca-cert-file $REDIS_TLS_CA_FILE
END
exec redis-server /tmp/conf
