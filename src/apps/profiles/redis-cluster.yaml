# Redis Cluster and Valkey Cluster. Each master and its replicas are one shard.
name: redis-cluster
images: ['(^|/)((redis|valkey)(-cluster)?|redis-stack-server)(:|@|$)']
containers: [redis, valkey, redis-cluster, valkey-cluster]
hasLeader: true
unit: bytes
setup: |
  set -f
  PATH=$PATH:/opt/bitnami/redis/bin:/opt/bitnami/valkey/bin
  program=$(command -v valkey-cli || echo redis-cli)
  password=$(secret REDIS_PASSWORD VALKEY_PASSWORD REDISCLI_AUTH VALKEYCLI_AUTH)
  unset REDISCLI_AUTH VALKEYCLI_AUTH
  [ -z "$password" ] || export REDISCLI_AUTH="$password"
  port=$(secret REDIS_PORT_NUMBER VALKEY_PORT_NUMBER REDIS_PORT VALKEY_PORT) tls='' ca='' cert='' key=''
  # Bitnami's names come first, then those of Opstree's operator.
  case $(secret REDIS_TLS_ENABLED VALKEY_TLS_ENABLED TLS_MODE) in yes | true)
    port=$(secret REDIS_TLS_PORT_NUMBER VALKEY_TLS_PORT_NUMBER REDIS_TLS_PORT port) tls=--tls
    ca=${REDIS_TLS_CA_FILE:-${VALKEY_TLS_CA_FILE:-$REDIS_TLS_CA_CERT}}
    cert=${REDIS_TLS_CERT_FILE:-${VALKEY_TLS_CERT_FILE:-$REDIS_TLS_CERT}}
    key=${REDIS_TLS_KEY_FILE:-${VALKEY_TLS_KEY_FILE:-$REDIS_TLS_CERT_KEY}}
    ;;
  esac
  # A Service named redis sets REDIS_PORT to tcp://...
  case $port in '' | *[!0-9]*) port=6379 ;; esac
  # ask HOST WORD...: the client exits 0 on an error reply, so each caller reads the reply.
  ask() {
    "$program" -p "$port" $tls ${ca:+--cacert "$ca"} ${cert:+--cert "$cert"} ${key:+--key "$key"} -h "$@" 2>&1
  }
  server() { ask "$STS_POD_IP" "$@"; }
  # Sets $value to a field of $info.
  field() {
    value=''
    for word in $info; do case $word in "$1":*) value=${word#*:} && value=${value%[[:cntrl:]]} ;; esac; done
  }
  has() { field "$1" && [ "$value" = "$2" ]; }
detect: |
  info=$(server info cluster) && has cluster_enabled 1
state: |
  info=$(server info)
  field cluster_enabled
  case $value in
  1) ;;
  0) echo 'it is not part of a Redis Cluster' && exit 1 ;;
  *) printf '%s\n' "${info:-it did not answer}" | head -n 1 && exit 1 ;;
  esac
  info="$info $(server cluster info)"
  if has aof_enabled 1 || server config get save | grep -q '^[0-9]'; then
    saves=1 && echo "data=$(server config get dir | tail -n 1)"
  fi
  printf 'healthy=yes\nemptiable=no\nnote=an empty node has a new ID, and would not rejoin the cluster\n'
  # The columns: ID, address, flags, master's ID, ping, pong, epoch, link, slots. A cluster has no ID, so its lowest
  # node ID stands in. A failed node with no slots is only left out, since it may be gone for good.
  server cluster nodes | awk -v saves="$saves" '
    NF < 8 { next }
    { well = $8 == "connected" && $3 !~ /(^|,)(fail\??|handshake|noaddr)(,|$)/ }
    well { members++; replicas[$4]++; if (!lowest || ("" $1) < lowest) lowest = "" $1 }
    !well && NF > 8 { lost = $2; sub(/@.*/, "", lost) }
    $3 ~ /myself/ { self = $1; master = $3 ~ /master/ ? $1 : $4; leads = master == self && NF > 8; reshards = /\[/ }
    END {
      if (!self) { print "it does not answer CLUSTER NODES"; exit 1 }
      print "cluster=" lowest "\nmembers=" members "\nshard=" master "\nleader=" (leads ? "yes" : "no")
      print "role=" (master == self ? "master" : "replica") "\nswitchover=" (replicas[self] ? "yes" : "no")
      if (reshards) print "stoppable=no\nnote=one of its slots is being moved"
      if (leads && !replicas[self] && !saves) print "stoppable=no\nnote=it has no replica, and neither appendonly nor save"
      if (lost) print "healthy=no\nnote=it does not reach the master at " lost
    }' || exit
  ill() { printf 'healthy=no\nnote=%s\n' "$1"; }
  has cluster_state ok || ill "its cluster_state is ${value:-unknown}"
  if has role master; then
    field master_repl_offset
  else
    has master_link_status up || ill 'its link to the master is down, or its first sync is not over'
    field slave_repl_offset
  fi
  echo "position=$value"
  has loading 0 || ill 'it is loading its data'
# The master holds its writes until the replica has them all and has been elected. After 5 s the replica gives up.
switchover: |
  follows() { info=$(server info replication) && has role slave; }
  ! follows || exit 0
  reply=$(ask "$STS_CANDIDATE_IP" cluster failover)
  [ "$reply" = OK ] || { echo "$STS_CANDIDATE refused CLUSTER FAILOVER: $reply"; exit 1; }
  began=$(date +%s)
  until follows; do
    [ $(($(date +%s) - began)) -lt 15 ] || { echo "$STS_CANDIDATE did not catch up, or was not elected"; exit 1; }
    sleep 0.2
  done
