# MySQL, MariaDB and Percona Server: a standalone server, a primary with replicas, or Group Replication.
name: mysql
images: ['(^|/)(mysql|mysql-server|mariadb|percona|percona-server|mysql/(community|enterprise)-server)(:|@|$)']
containers: [mysql, mariadb]
hasLeader: true
unit: bytes
setup: |
  PATH=$PATH:/opt/bitnami/mysql/bin:/opt/bitnami/mariadb/bin
  client=$(command -v mariadb || echo mysql) socket=''
  for file in /opt/bitnami/mysql/tmp/mysql.sock /opt/bitnami/mariadb/tmp/mysql.sock; do [ ! -S "$file" ] || socket=$file; done
  run() { "$client" --user "$user" --host localhost ${socket:+--socket "$socket"} --connect-timeout 10 --batch "$@"; }
  sql() { run --skip-column-names --execute "$1"; }
  # read_row STATEMENT: keeps its result for `field`. Servers differ in which of the two sets of words they use.
  read_row() {
    row=$(run --vertical --execute "$1" 2>&1) || { printf '%s\n' "$row" && return 1; }
    row=$(printf '%s\n' "$row" | sed 's/^ *//; s/^\([A-Za-z_]*\)Master/\1Source/; s/^Slave/Replica/')
  }
  field() { printf '%s\n' "$row" | sed -n "s/^$1: *//p" | head -n 1; }
  # Percona's operator keeps this file current when the password changes. Bitnami's secondaries have only the primary's
  # password.
  PERCONA_PASSWORD_FILE=/etc/mysql/mysql-users-secret/root
  password=$(secret PERCONA_PASSWORD MARIADB_ROOT_PASSWORD MYSQL_ROOT_PASSWORD MARIADB_MASTER_ROOT_PASSWORD MYSQL_MASTER_ROOT_PASSWORD)
  [ -z "$password" ] || export MYSQL_PWD="$password"
  root=${MARIADB_ROOT_USER:-${MYSQL_ROOT_USER:-root}}
  # Oracle's operator gives the container no password, and creates localroot, which logs in through the socket.
  log_in() {
    user=$root
    version=$(sql 'select @@version' 2>&1) && return
    refusal=$(printf '%s\n' "$version" | tail -n 1) user=localroot
    [ -z "$password" ] && version=$(sql 'select @@version' 2>&1) && return
    case $refusal in
    'ERROR 1045'* | 'ERROR 1698'*) echo "it refuses the user $root. Set MYSQL_ROOT_PASSWORD or MARIADB_ROOT_PASSWORD in the container to the current password" ;;
    *) printf '%s\n' "$refusal" ;;
    esac
    return 1
  }
state: |
  ill() { printf 'healthy=no\nnote=%s\n' "$1"; exit; }
  # offset FILE POSITION: a place in the binary log, which works with or without GTIDs. Each file counts as 1 GiB, the
  # size at which the server starts the next one by default, and at the latest.
  offset() {
    number=$(printf '%s\n' "${1##*.}" | sed 's/^0*//')
    echo $((${number:-0} * 1073741824 + ($2 < 1073741824 ? $2 : 1073741823)))
  }
  log_in || exit
  variables=$(sql "show global variables where variable_name in
    ('datadir', 'server_id', 'server_uuid', 'wsrep_on', 'wsrep_provider', 'group_replication_group_name',
    'group_replication_single_primary_mode')") || exit
  variable() { printf '%s\n' "$variables" | while read -r name value; do [ "$name" != "$1" ] || echo "$value"; done; }
  case $(variable wsrep_on):$(variable wsrep_provider) in OFF:* | *: | *:none) ;; *) echo 'it is a Galera node' && exit 1 ;; esac
  printf 'leader=no\nswitchover=no\ndata=%s\n' "$(variable datadir)"

  group=$(variable group_replication_group_name)
  if [ -n "$group" ]; then
    read_row "select count(*) Members, sum(member_state = 'ONLINE') Online,
      max(if(member_id = @@server_uuid, member_state, null)) State, max(if(member_id = @@server_uuid, member_role, null)) Role
      from performance_schema.replication_group_members" || exit
    members=$(field Members) online=$(field Online) state=$(field State) role=$(field Role)
    printf 'role=member\ncluster=%s\nid=%s\n' "$group" "$(variable server_uuid)"
    [ "$state" != NULL ] || state=OFFLINE
    [ "$state" = ONLINE ] || ill "it is $state in its replication group"
    [ "$online" = "$members" ] || ill "only $online of the $members members of its replication group are ONLINE"
    printf 'healthy=yes\nmembers=%s\n' "$online"
    if [ "$role $(variable group_replication_single_primary_mode)" = 'PRIMARY ON' ]; then
      printf 'role=primary\nleader=yes\nswitchover=yes\n'
      exit
    fi
    [ "$role" = PRIMARY ] || echo role=secondary
    # A member is ONLINE however many transactions it has yet to apply. These counters are its own.
    read_row "select count_transactions_remote_applied Applied,
      count_transactions_remote_in_applier_queue + count_transactions_in_queue Queued
      from performance_schema.replication_group_member_stats where member_id = @@server_uuid" || exit
    printf 'unit=entries\nposition=%s\ntarget=%s\n' "$(field Applied)" $(($(field Applied) + $(field Queued)))
    exit
  fi

  case $version in
  *MariaDB*) read_row 'show all slaves status' ;;
  *) read_row 'show replica status' >/dev/null || read_row 'show slave status' ;;
  esac || exit
  if [ -z "$row" ]; then
    echo healthy=yes
    replicas=$(sql 'show replicas' 2>/dev/null || sql 'show slave hosts') || exit
    [ -n "$replicas" ] || { echo role=standalone; exit; }
    read_row 'show binary log status' >/dev/null || read_row 'show master status' || exit
    uuid=$(variable server_uuid)
    printf 'role=primary\nleader=yes\ncluster=%s\n' "${uuid:-$(variable server_id)}"
    echo "position=$(offset "$(field File)" "$(field Position)")"
    exit
  fi

  echo role=replica
  # An error's text can quote a row of the user's data, so only its number is shown.
  for thread in IO SQL; do
    running=$(printf '%s\n' "$row" | sed -n "s/^Replica_${thread}_Running: //p" | grep -v '^Yes$' | head -n 1)
    error=$(printf '%s\n' "$row" | sed -n "s/^Last_${thread}_Errno: //p" | grep -v '^0$' | head -n 1)
    case $running in
    '') ;;
    No) ill "its replication $thread thread is stopped${error:+, with error $error}" ;;
    *) ill "it is not connected to its primary${error:+, with error $error}" ;;
    esac
  done
  # Positions can be compared only among servers with the same source. With several sources, this is the first.
  uuid=$(field Source_UUID)
  printf 'healthy=yes\ncluster=%s\n' "${uuid:-$(field Source_Server_Id)}"
  received=$(offset "$(field Source_Log_File)" "$(field Read_Source_Log_Pos)")
  applied=$(offset "$(field Relay_Source_Log_File)" "$(field Exec_Source_Log_Pos)")
  # A delayed replica is behind on purpose, so it only has to receive the writes.
  [ "$(field SQL_Delay)" = 0 ] || applied=$received
  printf 'position=%s\ntarget=%s\n' "$applied" "$received"
# Only a replication group can switch over. The server first waits for the transactions that are running.
switchover: |
  log_in && sql "select group_replication_set_as_primary('$STS_CANDIDATE_ID')"
