# MinIO, on one server or many. Its own image has curl, but no grep, sed or awk.
name: minio
images: ['(^|/)minio(:|@|$)']
containers: [minio]
hasLeader: false
setup: |
  set -f
  # The operator, and the chart's extraSecret, keep the settings in a file. The server prefers it to its variables.
  if [ -f "${MINIO_CONFIG_ENV_FILE:-}" ]; then
    while read -r line || [ -n "$line" ]; do
      line=${line#export } && value=${line#*=}
      case $value in \"*\" | \'*\') value=${value#?} && value=${value%?} ;; esac
      case $line in MINIO_ROOT_USER=* | MINIO_ROOT_PASSWORD=* | MINIO_ADDRESS=*) export "${line%%=*}=$value" ;; esac
    done <"$MINIO_CONFIG_ENV_FILE"
  fi
  # Exported, so that output that contains it is withheld.
  export STS_PASSWORD="$(secret MINIO_ROOT_PASSWORD MINIO_SECRET_KEY)"
  user=$(secret MINIO_ROOT_USER MINIO_ACCESS_KEY)
  address=${MINIO_ADDRESS:-:${MINIO_API_PORT_NUMBER:-9000}} previous=''
  # Process 1 is the server, or the chart's shell with the server's command line as an argument.
  for word in $(tr '\0' ' ' </proc/1/cmdline); do
    case $previous/$word in --address/*:[0-9]* | */--address=*:[0-9]*) address=$word ;; esac
    previous=$word
  done
  host=$STS_POD_IP
  case $host in *:*) host="[$host]" ;; esac
  # We connect to the pod's own address, which is in no certificate.
  get() {
    path=$1 && shift
    curl -q --silent --show-error --globoff --insecure --noproxy '*' --max-time 25 "$@" "$scheme://$host:${address##*:}/minio/$path"
  }
  status() { get "$1" --output /dev/null --write-out '%{http_code}'; }
  # The credentials go through standard input, since any process can read a command line.
  admin_info() {
    rest=$user:$STS_PASSWORD quoted=''
    while [ -n "$rest" ]; do
      letter=${rest%"${rest#?}"} rest=${rest#?}
      case $letter in \\ | \") letter=\\$letter ;; esac
      quoted=$quoted$letter
    done
    empty_body=e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
    printf 'user = "%s"\n' "$quoted" |
      get admin/v3/info --config - --fail --aws-sigv4 aws:amz:us-east-1:s3 --header "X-Amz-Content-Sha256: $empty_body"
  }
# The health endpoint only counts a quorum. The admin API also shows a drive that is offline while the quorum holds.
state: |
  ill() { printf 'healthy=no\nnote=%s\n' "$1"; exit; }
  scheme=https
  status health/live >/dev/null 2>&1 || scheme=http
  code=$(status health/cluster) || exit
  case $code in
  200) ;;
  503) ill 'it is still starting, or has no write quorum' ;;
  *) echo "its health endpoint answered $code" && exit 1 ;;
  esac
  servers=0
  # curl can sign a request from 7.75.
  if [ -n "$STS_PASSWORD" ] && curl --aws-sigv4 aws --version >/dev/null 2>&1; then
    info=$(admin_info) || exit
    offline=0 healing='' data=''
    IFS='{}[],'
    for pair in $info; do
      value=${pair#*:} && value=${value#\"} && value=${value%\"}
      case $pair in
      '"deploymentID":'*) echo "cluster=$value" ;;
      '"state":"online"' | '"state":"offline"' | '"state":"initializing"') servers=$((servers + 1)) ;;
      '"offlineDisks":'*) offline=$((offline + value)) ;;
      '"healing":true') healing=yes ;;
      '"path":"/'*) data=${data:-$value} ;;
      esac
    done
    unset IFS
    echo "data=$data"
    [ "$offline" = 0 ] || ill "$offline of the cluster's drives are offline"
    [ -z "$healing" ] || ill 'a drive is being healed'
    # A server that is alone has no quorum to keep.
    if [ "$servers" = 1 ]; then echo role=standalone; else echo "members=$servers"; fi
  fi
  echo healthy=yes
  [ "$servers" = 1 ] || [ "$(status 'health/cluster?maintenance=true')" = 200 ] ||
    printf 'stoppable=no\nnote=the others would have no write quorum, or a drive is being healed\n'
