#!/bin/bash
# A replica. With no data, the first one makes the cluster unless a primary answers, and the others copy the primary.
set -eu
trap 'exit 0' INT TERM

if [ ! -e "$PGDATA" ]; then
  fresh=$PGDATA.new
  rm -rf "$fresh"
  if [ "${HOSTNAME##*-}" = 0 ] && ! psql --dbname "$PRIMARY" --command '' 2>/dev/null; then
    initdb --pgdata "$fresh" --data-checksums --no-locale --auth-local trust --auth-host scram-sha-256 \
      --pwfile <(echo "$PGPASSWORD")
    printf 'host %s all all scram-sha-256\n' all replication >>"$fresh/pg_hba.conf"
  else
    until pg_basebackup --dbname "$PRIMARY" --pgdata "$fresh" --checkpoint fast; do sleep 1; done
    touch "$fresh/standby.signal"
  fi
  mv "$fresh" "$PGDATA"
fi

# The kubelet opens it to the fsGroup at every start.
chmod 700 "$PGDATA"
exec postgres -h "$POD_IP" -k /tmp \
  -c "cluster_name=$HOSTNAME" -c "primary_conninfo=$PRIMARY" -c "synchronous_standby_names=$SYNCHRONOUS" \
  -c wal_keep_size=256MB -c wal_retrieve_retry_interval=500ms "$@"
