#!/bin/bash
# mongod refuses a key that others can read, as a Secret's files are.
(umask 077 && cat "$KEY_PATH" >/tmp/key)
exec mongod --dbpath /data --bind_ip "$POD_IP" --nounixsocket --replSet main --keyFile /tmp/key --quiet \
  --wiredTigerCacheSizeGB 0.25 --oplogSize 50 --setParameter diagnosticDataCollectionEnabled=false \
  --setParameter shutdownTimeoutMillisForSignaledShutdown=1000
