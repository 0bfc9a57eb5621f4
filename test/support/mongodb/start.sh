#!/bin/bash
# mongod refuses a key that others can read, as a Secret's files are.
(umask 077 && cat "$KEY_PATH" >/tmp/key)
auth=(--keyFile /tmp/key)
if [ -n "${X509:-}" ]; then
  cp /etc/mongodb-ssl/tls.pem /tmp/tls.pem
  auth=(--auth --clusterAuthMode=x509 --tlsMode=requireTLS --tlsCertificateKeyFile /tmp/tls.pem --tlsCAFile /etc/mongodb-ssl/ca.crt)
fi
exec mongod --dbpath /data --bind_ip "$POD_IP" --nounixsocket --replSet main "${auth[@]}" --quiet \
  --wiredTigerCacheSizeGB 0.25 --oplogSize 50 --setParameter diagnosticDataCollectionEnabled=false \
  --setParameter shutdownTimeoutMillisForSignaledShutdown=1000
