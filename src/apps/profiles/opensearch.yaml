# An OpenSearch cluster, or a single node. It uses only requests that Elasticsearch has too, but has not run against
# Elasticsearch, so it doesn't list those images.
name: opensearch
images: ['(^|/)opensearch(:|@|$)']
containers: [opensearch, elasticsearch]
hasLeader: true
setup: |
  set -f
  # A shell can't read a variable with a dot in its name.
  port=$(cat /proc/1/environ /proc/$$/environ | tr '\0' '\n' | sed -n 's/^http\.port=\([0-9]*\).*/\1/p' | tail -n 1)
  port=${port:-${OPENSEARCH_HTTP_PORT_NUMBER:-$ELASTICSEARCH_HTTP_PORT_NUMBER}}
  config=${OPENSEARCH_PATH_CONF:-/usr/share/opensearch/config}/opensearch.yml
  port=${port:-$(sed -n 's/^http\.port:[^0-9]*\([0-9]*\).*/\1/p' "$config")}
  case $STS_POD_IP in *:*) address=[$STS_POD_IP] ;; *) address=$STS_POD_IP ;; esac
  address=$address:${port:-9200}
  # login USER PASSWORD: the first with a password is used.
  login() { [ -n "$STS_PASSWORD" ] || [ -z "$2" ] || export STS_USER="$1" STS_PASSWORD="$2"; }
  # The OpenSearch operator, Bitnami's chart and the official image; then the same for Elasticsearch.
  login "$(cat /mnt/admin-credentials/username)" "$(cat /mnt/admin-credentials/password)"
  login "${OPENSEARCH_USERNAME:-admin}" "$(secret OPENSEARCH_PASSWORD)"
  login admin "$(secret OPENSEARCH_INITIAL_ADMIN_PASSWORD)"
  login "$PROBE_USERNAME" "$(cat "$PROBE_PASSWORD_PATH")"
  login elastic "$(secret ELASTICSEARCH_PASSWORD ELASTIC_PASSWORD)"
  # get PATH: sets `reply` and `code`. The password is kept off the command line. The certificate isn't checked, since
  # the address is the pod's own and is in no certificate.
  get() {
    reply=$({ [ -z "$STS_PASSWORD" ] || printf '%s:%s\n' "$STS_USER" "$STS_PASSWORD"; } | sed 's/[\\"]/\\&/g; s/.*/user = "&"/' |
      curl --disable --config - --silent --show-error --globoff --insecure --noproxy '*' --max-time 10 \
        --write-out '%{http_code}' "$scheme://$address/$1" 2>&1)
    exit_code=$? code=${reply#"${reply%???}"} reply=${reply%???}
    [ "$code" = 200 ] && [ "$exit_code" = 0 ]
  }
  # field NAME: from the last reply, a string, a number, or the words of a list.
  field() { printf '%s\n' "$reply" | sed -n "s/.*\"$1\":\(\[[^]]*\|[^,}]*\).*/\1/p" | tr -d '["' | tr , ' '; }
state: |
  ill() { printf 'healthy=no\nnote=%s\n' "$1"; exit; }
  fail() {
    case $code in
    401 | 403)
      if [ -n "$STS_PASSWORD" ]; then echo "it refuses the user $STS_USER (HTTP $code)."; else echo 'it needs a login, and its container has no password.'; fi |
        sed 's/$/ Set OPENSEARCH_USERNAME and OPENSEARCH_PASSWORD in the container to a user that may monitor the cluster/'
      ;;
    # The security plugin answers this until the node has joined its cluster.
    503) ill 'it has not joined a cluster, or the cluster is not available' ;;
    [1-5]??) echo "it answered HTTP $code: $reply" | head -n 1 ;;
    *) printf '%s\n' "$reply" | head -n 1 ;;
    esac
    exit 1
  }
  command -v curl >/dev/null || { echo 'its container has no curl'; exit 1; }
  echo leader=no
  own='_nodes/_local/stats/fs?filter_path=nodes.*.roles,nodes.*.fs.data.path'
  scheme=https
  # 35 is a failed TLS handshake.
  get "$own" || { [ "$exit_code" = 35 ] && scheme=http && get "$own"; } || fail
  self=${reply#*\"nodes\":\{\"} self=${self%%\"*}
  case $(field roles) in
  *data*) printf 'role=data\ndata=%s\n' "$(field path)" ;;
  *cluster_manager* | *master*) printf 'role=manager-eligible\ndata=%s\n' "$(field path)" ;;
  *) echo role=coordinating ;;
  esac

  # The node's own view. The pattern matches no index, which keeps the reply small.
  wanted='cluster_uuid,master_node,nodes.*.ephemeral_id,metadata.cluster_coordination.last_committed_config'
  get "_cluster/state/master_node,nodes,metadata/sts-storage-none*?local=true&filter_path=$wanted" || fail
  view=$reply manager=$(field master_node) cluster=$(field cluster_uuid) voters=0 voting=0 votes=no
  case $manager in '' | null) ill 'it has not joined a cluster, or the cluster has no elected manager' ;; esac
  for id in $(field last_committed_config); do
    voters=$((voters + 1))
    case $view in *\""$id"\":\{*) voting=$((voting + 1)) ;; esac
    [ "$id" != "$self" ] || votes=yes
  done

  get _cluster/health || fail
  status=$(field status) nodes=$(field number_of_nodes) data_nodes=$(field number_of_data_nodes)
  shards="$(field unassigned_shards) unassigned and $(field initializing_shards) initializing shards"
  if [ "$nodes" = 1 ]; then
    echo role=standalone
  else
    printf 'cluster=%s\nmembers=%s\n' "$cluster" "$nodes"
    [ "$manager" != "$self" ] || printf 'role=manager\nleader=yes\n'
  fi
  # One data node has nowhere to put replica shards, so yellow is its normal status, unless another node has left.
  if [ "$status $data_nodes" = 'yellow 1' ]; then
    get '_cat/shards?h=unassigned.reason' || fail
    case $reply in *NODE_LEFT* | *NODE_RESTARTING*) ;; *) status=green ;; esac
  fi
  [ "$status" = green ] || ill "the cluster is $status, with $shards"
  echo healthy=yes
  [ $((2 * (voting - 1))) -le "$voters" ] || echo elects=yes
  if [ "$votes" = yes ] && [ "$voting" -lt "$voters" ] && [ $((2 * (voting - 1))) -le "$voters" ]; then
    printf 'stoppable=no\nnote=only %s of %s voting nodes are in the cluster\n' "$voting" "$voters"
  fi
