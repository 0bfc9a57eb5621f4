# PostgreSQL with no manager, or under repmgr. The profile itself never promotes.
name: postgres
images:
  [
    '(^|/)(postgres|postgresql|postgresql-repmgr|postgis|timescaledb|timescaledb-ha|pgvector|percona-distribution-postgresql(-with-postgis)?)(:|@|$)',
  ]
containers: [postgres, postgresql]
hasLeader: true
unit: bytes

setup: |
  PATH=$PATH:/opt/bitnami/postgresql/bin
  export STS_GIVEN_PASSWORD="${PGPASSWORD:-}"
  # Bitnami's superuser has a password of its own when there is a second user.
  PGPASSWORD=$(secret POSTGRES_POSTGRES_PASSWORD POSTGRESQL_POSTGRES_PASSWORD)
  if [ -n "$PGPASSWORD" ]; then
    PGUSER=postgres
  else
    PGUSER=${PGUSER:-$(secret POSTGRES_USER POSTGRESQL_USERNAME)}
    PGPASSWORD=$(secret STS_GIVEN_PASSWORD POSTGRES_PASSWORD POSTGRESQL_PASSWORD)
  fi
  export PGUSER="${PGUSER:-postgres}" PGPASSWORD PGPORT="${PGPORT:-${POSTGRESQL_PORT_NUMBER:-5432}}" PGCONNECT_TIMEOUT=10
  sql() { psql --no-psqlrc --no-password --quiet --no-align --tuples-only --dbname postgres --command "$1"; }

# A standby that isn't streaming also reports a position, but there is no way to tell how old it is.
state: |
  # repmgrd promotes a standby when the primary stops.
  for file in /proc/[0-9]*/comm; do
    read -r name <"$file" && [ "$name" = repmgrd ] && [ "${REPMGR_FAILOVER:-}" != manual ] && echo elects=yes
  done 2>/dev/null
  sql "select concat_ws(E'\n',
    'role=' || case when standby then 'standby' else 'primary' end,
    'leader=' || (not standby),
    'healthy=' || (not standby or coalesce(status = 'streaming', false)),
    'note=' || case when standby and status is distinct from 'streaming' then 'it is not streaming from a primary' end,
    'position=' || (case when standby then pg_last_wal_replay_lsn() else pg_current_wal_flush_lsn() end - '0/0'),
    'target=' || (latest_end_lsn - '0/0'),
    'data=' || (select setting from pg_settings where name = 'data_directory'),
    'cluster=' || system_identifier)
    from pg_is_in_recovery() standby cross join pg_control_system() left join pg_stat_wal_receiver on true"

flush: sql checkpoint
