name: etcd
images: ['(^|/)etcd(:|@|$)']
containers: [etcd]
hasLeader: true
unit: entries

setup: |
  PATH=$PATH:/opt/bitnami/etcd/bin
  # Connect to this member by the name that is in its certificate.
  urls=${ETCD_ADVERTISE_CLIENT_URLS:-${ETCDCTL_ENDPOINTS:-http://$STS_POD_IP:2379}}
  ca=${ETCDCTL_CACERT:-${ETCD_TRUSTED_CA_FILE:-}}
  cert=${ETCDCTL_CERT:-${ETCD_CERT_FILE:-}} key=${ETCDCTL_KEY:-${ETCD_KEY_FILE:-}}
  # Use flags, because some etcdctl releases read these variables twice and then fail. No release accepts both a flag
  # and its variable.
  unset ETCDCTL_ENDPOINTS ETCDCTL_CACERT ETCDCTL_CERT ETCDCTL_KEY ETCDCTL_WRITE_OUT ETCDCTL_COMMAND_TIMEOUT
  export ETCDCTL_API=3
  case $urls in https:*) ;; *) ca='' cert='' key='' ;; esac
  [ "${ETCD_AUTO_TLS:-}" != true ] || export ETCDCTL_INSECURE_SKIP_TLS_VERIFY=true
  etcdctl() {
    command etcdctl --endpoints "${urls%%,*}" --command-timeout 10s \
      ${ca:+--cacert "$ca"} ${cert:+--cert "$cert"} ${key:+--key "$key"} "$@"
  }
  password=$(secret ETCD_ROOT_PASSWORD)
  [ -z "$password" ] || [ -n "${ETCDCTL_USER:-}" ] || export ETCDCTL_USER=root ETCDCTL_PASSWORD="$password"

# `endpoint health` is a read through the quorum. A member that is only listed may be down, so all are asked.
state: |
  status=$(etcdctl endpoint status --write-out fields) || exit
  field() { printf '%s\n' "$status" | while read -r name _ value; do [ "$name" != "\"$1\"" ] || echo "$value"; done; }
  self=$(field MemberID)
  if [ "$self" = "$(field Leader)" ]; then echo leader=yes; else echo leader=no; fi
  echo "cluster=$(field ClusterID)"
  echo "data=${ETCD_DATA_DIR:-}"
  echo "position=$(field RaftAppliedIndex)"
  id=$(etcdctl endpoint status) id=${id#*, }
  echo "id=${id%%,*}"
  if [ "$(field IsLearner)" = true ]; then
    printf 'role=learner\nhealthy=no\nnote=it has no vote yet\n'
  elif ! etcdctl endpoint health >/dev/null 2>&1; then
    printf 'healthy=no\nnote=it has no quorum, or has raised an alarm\n'
  else
    echo healthy=yes
  fi
  # Without this member, a majority of the voters must still be healthy. Some voters may be outside this StatefulSet. A
  # learner's line ends in true.
  all=0 well=0
  listed=$(etcdctl member list) || exit
  for word in $listed; do case $word in started, | unstarted,) all=$((all + 1)) ;; true) all=$((all - 1)) ;; esac; done
  for word in $(etcdctl endpoint health --cluster 2>&1); do [ "$word" != healthy: ] || well=$((well + 1)); done
  echo "members=$well"
  if [ "$well" -lt "$all" ] && [ $((2 * (well - 1))) -le "$all" ]; then
    printf 'stoppable=no\nnote=only %s of %s members are healthy\n' "$well" "$all"
  fi

switchover: etcdctl move-leader "$STS_CANDIDATE_ID"

# For etcd's official image, which has no shell. The output's columns are: address, id, version, sizes, is leader, is
# learner, term, index, applied, errors.
withoutShell:
  state: [etcdctl, endpoint, status, --write-out, simple]
  read:
    id: '^[^,]+, ([0-9a-f]+),'
    leader: ', (true|false), (?:true|false), \d+, \d+, \d+,'
    position: ', (?:true|false), (?:true|false), \d+, \d+, (\d+),'
    healthy: ', (?:true|false), false, \d+, \d+, \d+, *(?:,|$)'
  switchover: [etcdctl, move-leader, $(STS_CANDIDATE_ID)]
