# MariaDB Galera and Percona XtraDB Cluster. An empty node asks a peer for its data by itself.
name: galera
images: ['(^|/)(mariadb|mariadb-galera|percona-xtradb-cluster)(:|@|$)']
containers: [mariadb-galera, mariadb, galera, pxc]
hasLeader: false
refills: true
unit: entries

setup: |
  PATH=$PATH:/opt/bitnami/mariadb/bin
  client=$(command -v mariadb || echo mysql)
  socket=/opt/bitnami/mariadb/tmp/mysql.sock
  [ -S "$socket" ] || socket=''
  # Percona's operator keeps this file current when the password changes.
  PXC_PASSWORD_FILE=/etc/mysql/mysql-users-secret/root
  password=$(secret PXC_PASSWORD MARIADB_ROOT_PASSWORD MYSQL_ROOT_PASSWORD)
  [ -z "$password" ] || export MYSQL_PWD="$password"
  sql() {
    "$client" --user "${MARIADB_ROOT_USER:-root}" ${socket:+--socket "$socket"} \
      --connect-timeout 10 --batch --skip-column-names --execute "$1"
  }

# The plain MariaDB image also runs single servers and asynchronous replication.
detect: |
  sql "show global status like 'wsrep_provider_name'" | grep -q Galera
state: |
  status=$(sql "show global status like 'wsrep%'") || exit
  field() { printf '%s\n' "$status" | while read -r name value; do [ "$name" != "wsrep_$1" ] || echo "$value"; done; }
  state=$(field local_state_comment)
  if [ -z "$state" ]; then
    echo 'it is not a Galera node'
    exit 1
  fi
  echo "data=$(sql 'select @@datadir')"
  echo "members=$(field cluster_size)"
  echo "cluster=$(field cluster_state_uuid)"
  if [ "$(field cluster_status)" != Primary ]; then
    printf 'healthy=no\nnote=it is cut off from the primary component\n'
  elif [ "$state $(field ready)" != 'Synced ON' ]; then
    printf 'healthy=no\nnote=it is %s, and must be Synced and take queries\n' "$state"
  else
    echo healthy=yes
    applied=$(field last_committed)
    echo "position=$applied"
    echo "target=$((applied + $(field local_recv_queue)))"
    # Galera replicates InnoDB. What is written to another engine stays on the node that took it.
    own=$(sql "select concat(table_schema, '.', table_name, ' is ', engine) from information_schema.tables
      where engine not in ('InnoDB', 'MEMORY')
      and table_schema not in ('mysql', 'sys', 'information_schema', 'performance_schema') limit 1") || exit
    [ -z "$own" ] || printf 'emptiable=no\nnote=the table %s, which Galera does not replicate\n' "$own"
  fi

# Stopping this member may have cost the others their quorum. Its own data could then be the newest.
vouch: |
  case $(sql "show global status like 'wsrep_cluster_status'") in
  *non-Primary) echo 'they have no primary component' && exit 1 ;;
  *Primary) ;;
  *) exit 1 ;;
  esac
