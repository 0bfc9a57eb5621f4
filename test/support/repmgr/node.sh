#!/bin/bash
# As in Bitnami's postgresql-ha: `start` copies the primary if a partner is one, and `stop` is the preStop hook, which
# waits for a standby to be promoted. `write` is the client.
set -eu
export PATH=$PATH:/usr/lib/postgresql/15/bin PGUSER=postgres PGCONNECT_TIMEOUT=5 PGDATA=/data/postgres

other_primary() {
  for host in db-0.db db-1.db; do
    [ "$host" != "$POD_NAME.db" ] || continue
    [ "$(psql -h "$host" -Atc 'select pg_is_in_recovery()' 2>/dev/null)" != f ] || { echo "$host" && return; }
  done
  return 1
}

case $1 in
write)
  until [ -e /tmp/stop ]; do
    psql -qAtF ' ' 'host=db-0.db,db-1.db target_session_attrs=read-write' \
      -c "insert into writes default values returning 'ack', key, extract(epoch from now())" 2>/dev/null || :
    sleep 0.3
  done
  ;;
stop)
  pg_ctl stop --mode fast
  until other_primary; do sleep 0.5; done
  ;;
start)
  cat >/tmp/repmgr.conf <<END
node_id=$((1 + ${POD_NAME##*-}))
node_name='$POD_NAME'
conninfo='host=$POD_NAME.db user=postgres connect_timeout=5'
data_directory='$PGDATA'
pg_bindir='/usr/lib/postgresql/15/bin'
failover='automatic'
promote_command='repmgr -f /tmp/repmgr.conf standby promote'
follow_command='repmgr -f /tmp/repmgr.conf standby follow'
reconnect_attempts=2
reconnect_interval=1
END
  if [ "$POD_NAME" = db-0 ] && [ ! -e $PGDATA ]; then
    role=primary
    initdb --no-locale --no-sync --auth trust
    printf 'host %s all all trust\n' all replication >>$PGDATA/pg_hba.conf
  else
    role=standby
    until primary=$(other_primary) && rm -rf $PGDATA && repmgr -f /tmp/repmgr.conf -h "$primary" -d postgres standby clone --fast-checkpoint; do sleep 1; done
  fi
  pg_ctl start -o "-h $POD_IP -k /tmp -c shared_preload_libraries=repmgr -c wal_keep_size=64MB"
  [ $role = standby ] || psql -h /tmp -c 'create table writes (key uuid default gen_random_uuid())'
  repmgr -f /tmp/repmgr.conf $role register --force
  exec repmgrd -f /tmp/repmgr.conf --daemonize=false
  ;;
esac
