# Redis and Valkey, with Sentinel or without. Redis Cluster has its own profile.
name: redis
images: ['(^|/)(redis|valkey|redis-stack-server)(:|@|$)']
containers: [redis, valkey]
hasLeader: true
refills: true
unit: bytes

setup: |
  set -f
  PATH=$PATH:/opt/bitnami/redis/bin:/opt/bitnami/valkey/bin
  if command -v valkey-cli; then program=valkey-cli; else program=redis-cli; fi
  password=$(secret REDIS_PASSWORD VALKEY_PASSWORD REDISCLI_AUTH VALKEYCLI_AUTH AUTH)
  unset REDISCLI_AUTH VALKEYCLI_AUTH
  port=$(secret REDIS_PORT_NUMBER VALKEY_PORT_NUMBER REDIS_PORT VALKEY_PORT)
  sentinel_port=${REDIS_SENTINEL_PORT:-$VALKEY_SENTINEL_PORT} tls='' ca='' cert='' key=''
  case ${REDIS_TLS_ENABLED:-$VALKEY_TLS_ENABLED} in yes | true)
    port=${REDIS_TLS_PORT:-$VALKEY_TLS_PORT} tls=--tls ca=${REDIS_TLS_CA_FILE:-$VALKEY_TLS_CA_FILE}
    sentinel_port=${REDIS_SENTINEL_TLS_PORT_NUMBER:-$VALKEY_SENTINEL_TLS_PORT_NUMBER}
    cert=${REDIS_TLS_CERT_FILE:-$VALKEY_TLS_CERT_FILE} key=${REDIS_TLS_KEY_FILE:-$VALKEY_TLS_KEY_FILE}
    ;;
  esac
  # A Service named redis sets REDIS_PORT to tcp://...
  case $port in '' | *[!0-9]*) port=6379 ;; esac
  case $sentinel_port in *[!0-9]*) sentinel_port='' ;; esac

  # ask PASSWORD HOST PORT WORD...: the client exits 0 on an error reply, so each caller reads the reply.
  ask() (
    [ -z "$1" ] || export REDISCLI_AUTH="$1"
    host=$2 port=$3 && shift 3
    exec timeout 10 "$program" -h "$host" -p "$port" $tls \
      ${ca:+--cacert "$ca"} ${cert:+--cert "$cert"} ${key:+--key "$key"} "$@" 2>&1
  )
  server() { ask "$password" "$STS_POD_IP" "$port" "$@"; }
  sentinel() { ask "$sentinel_password" "$sentinel_host" "${sentinel_port:-26379}" sentinel "$@"; }

  # inspect HOST PORT: sets a variable for each of these fields of INFO.
  fields=' role run_id loading aof_enabled cluster_enabled connected_slaves master_host master_port master_link_status'
  fields="$fields master_replid master_repl_offset slave_repl_offset "
  inspect() {
    unset $fields
    info=$(ask "$password" "$1" "$2" info)
    for word in $info; do
      case $fields in *" ${word%%:*} "*) word=${word%[[:cntrl:]]} && eval "${word%%:*}=\${word#*:}" ;; esac
    done
  }

  # Sentinel's lists have a line for each key and each value. This gives: name, host, port, run id, flags, priority.
  rows() {
    sentinel "$@" | awk 'function row() { print of["name"], of["ip"], of["port"], of["runid"], of["flags"], of["slave-priority"] }
      NR % 2 { key = $0; next } key == "name" && NR > 2 { row() } { of[key] = $0 == "" ? "-" : $0 } END { if ("flags" in of) row() }'
  }
  reachable_replicas() { rows slaves "$group" | awk '$5 !~ /_down|disconnected/'; }

  # Looks for a Sentinel in this pod, then among the connected clients. Returns 1 if there is none, and 2 if none
  # answers. Any client can name itself a Sentinel, so the password is sent only to a client that already has it.
  find_sentinel() {
    watchers=$(server client list type pubsub | grep ' name=sentinel-')
    others=$(printf '%s\n' "$watchers" | sed -n 's/.* addr=\[\{0,1\}\([^] ]*\)\]\{0,1\}:[0-9]* .* user=default\( .*\)*$/\1/p')
    for sentinel_host in "$STS_POD_IP" $others; do
      for sentinel_password in '' "$(secret REDIS_SENTINEL_PASSWORD VALKEY_SENTINEL_PASSWORD SENTINELAUTH password)"; do
        groups=$(rows masters)
        [ -z "$groups" ] || return 0
      done
    done
    [ -z "$watchers$sentinel_port" ] || return 2
    return 1
  }
  # Finds the Sentinel group whose master is the server that `inspect` last read.
  find_group() {
    group=$(printf '%s\n' "$groups" | awk -v id="$run_id" '$4 == id && $5 !~ /_down|failover/ { print $1; exit }')
    [ -n "$group" ]
  }

state: |
  ill() { printf 'healthy=no\nnote=%s\n' "$1"; exit; }
  needed() { printf 'stoppable=no\nnote=%s\n' "$1"; }
  inspect "$STS_POD_IP" "$port"
  [ -n "$role" ] || { printf '%s\n' "${info:-it did not answer}" | head -n 1; exit 1; }
  [ "$cluster_enabled" != 1 ] || { echo 'it is part of a Redis Cluster, which needs --app redis-cluster'; exit 1; }
  echo "cluster=$master_replid"
  if [ "$aof_enabled" = 1 ] || server config get save | grep -q '^[0-9]'; then echo "data=$(server config get dir | tail -n 1)"; fi
  own_role=$role
  if [ "$role" = master ]; then
    printf 'role=master\nleader=yes\nposition=%s\n' "$master_repl_offset"
  else
    printf 'role=replica\nleader=no\nposition=%s\n' "$slave_repl_offset"
    [ "$master_link_status" = up ] || ill 'its link to the master is down, or its first sync is not over'
    inspect "$master_host" "$master_port"
    [ "$role" = master ] || ill 'the server that it replicates from does not answer as a master'
    echo "target=$master_repl_offset"
  fi
  [ "$loading" = 0 ] || ill 'the master is loading its data'
  find_sentinel
  case $? in
  0) find_group || ill 'Sentinel names another master, or is failing over' ;;
  1) group='' ;;
  *) ill 'no Sentinel answers on the port and with the password that its variables give' ;;
  esac
  echo healthy=yes
  [ "$own_role" = master ] || exit 0

  if [ -n "$group" ] && [ "$connected_slaves" -gt 0 ]; then
    replicas=$(reachable_replicas)
    printf '%s\n' "$replicas" | grep -q ' [1-9][0-9]*$' || needed 'Sentinel has no replica that it may promote'
    # A replica that Sentinel doesn't know would keep following the old master.
    [ "$(printf %s "$replicas" | grep -c .)" -ge "$connected_slaves" ] || needed 'Sentinel does not reach all of its replicas'
  else
    echo switchover=no
    [ "$aof_enabled" = 1 ] || server config get save | grep -q '^[0-9]' ||
      needed 'it has neither appendonly nor save, so it would come back without its data, and its replicas would copy that'
  fi

# In a normal failover, the old master acknowledges writes for about ten seconds, and they are then lost. So writes are
# paused from before the failover until the old master follows the new one. The pause expires if this script dies.
switchover: |
  trap '' HUP INT PIPE
  inspect "$STS_POD_IP" "$port"
  [ "$role" != slave ] || exit 0
  find_sentinel || { echo 'no Sentinel answers'; exit 1; }
  find_group || { echo 'Sentinel names another master, or is failing over'; exit 1; }
  address() {
    set -- $(sentinel get-master-addr-by-name "$group")
    case $#:$2 in 2:[0-9]*) echo "$1 $2" ;; esac
  }
  hold() { [ "$(server client pause 30000 write)" = OK ]; }
  give_up() { server client unpause >/dev/null; echo "$1"; exit 1; }
  before=$(address) replicas=$(reachable_replicas)
  [ -n "$before" ] && [ -n "$replicas" ] || { echo 'Sentinel reaches no replica'; exit 1; }
  # Without a port, this changes nothing. Sentinel can't demote a master whose writes are paused, so this script does
  # it.
  case $(server replicaof none none) in *unknown* | NOPERM*) echo 'it refuses REPLICAOF' && exit 1 ;; esac

  uninterruptible
  held=$(date +%s)
  is_within() { [ $(($(date +%s) - held)) -lt "$1" ]; }
  hold || give_up 'it refuses CLIENT PAUSE WRITE, which needs 6.2 or later'
  inspect "$STS_POD_IP" "$port"
  history=$master_replid last=$master_repl_offset
  # Sentinel chooses by priority and by offsets that are seconds old, so every replica that it could choose must have
  # caught up.
  printf '%s\n' "$replicas" | while read -r _ host replica_port _; do
    until inspect "$host" "$replica_port" && [ "$master_replid" = "$history" ] && [ "$slave_repl_offset" -ge "$last" ]; do
      is_within 5 || exit 1
      sleep 0.05
    done
  done && is_within 15 && hold || give_up 'a replica did not catch up while writes were held'

  reply=$(sentinel failover "$group")
  # The failover may have started even if there was no reply.
  case $reply in NOGOODSLAVE* | ERR* | NOPERM*) give_up "Sentinel refused: $reply" ;; esac
  while :; do
    hold
    progress=$(sentinel master "$group") after=$(address)
    [ -z "$after" ] || [ "$after" = "$before" ] || break
    case $after/$progress in
    *failover_in_progress*) ;;
    ?*/name*) give_up 'Sentinel gave its failover up' ;;
    *) is_within 60 || { echo 'Sentinel stopped answering during its failover'; exit 1; } ;;
    esac
    sleep 0.05
  done
  until server replicaof $after | grep -q ^OK; do
    hold && is_within 300 || { echo "it does not follow the new master, $after"; exit 1; }
    sleep 0.2
  done
  # Disconnect the clients, as Sentinel does, so that they ask it for the new master.
  server client kill type normal >/dev/null
  server client unpause >/dev/null
  server config rewrite >/dev/null || :
