#!/bin/bash
# As Patroni's images do it: a file that is written at each start, and variables, of which exec sees only some.
set -eu
programs=(/usr/lib/postgresql/*/bin)

cat >/tmp/patroni.yml <<YAML
bootstrap:
  dcs:
    # A busy machine must not look like a lost leader.
    ttl: 90
    retry_timeout: 30
    loop_wait: $LOOP_WAIT
    synchronous_mode: $SYNCHRONOUS_MODE
    postgresql:
      use_pg_rewind: true
      parameters: { log_checkpoints: on, shared_buffers: 16MB, unix_socket_directories: /tmp }
      pg_hba: [local all all trust, host all all all scram-sha-256, host replication standby all scram-sha-256]
  initdb: [data-checksums, no-locale, no-sync, wal-segsize: '1']
restapi:
  authentication: { username: patroni, password: $PASSWORD }
postgresql:
  bin_dir: ${programs[0]}
  listen: $POD_IP:5432
  connect_address: $POD_IP:5432
  basebackup: { checkpoint: fast }
  authentication:
    superuser: { username: postgres, password: $PASSWORD }
    replication: { username: standby, password: $PASSWORD }
YAML

# The kubelet opens it to the fsGroup at every start.
[ ! -d "$PATRONI_POSTGRESQL_DATA_DIR" ] || chmod 700 "$PATRONI_POSTGRESQL_DATA_DIR"
export PATRONI_RESTAPI_LISTEN=$POD_IP:8008 PATRONI_RESTAPI_CONNECT_ADDRESS=$POD_IP:8008
exec patroni /tmp/patroni.yml
