# A ZooKeeper ensemble, or a standalone server. It sends only `srvr`, the one command that every server allows by
# default, and that needs no login.
name: zookeeper
images: ['(^|/)(zookeeper|cp-zookeeper)(:|@|$)']
containers: [zookeeper]
hasLeader: true
unit: entries
setup: |
  # Each image keeps its configuration file elsewhere, so take the path from the server's command line.
  for process in /proc/[0-9]*; do
    config=$(tr '\0' '\n' <"$process/cmdline" | sed -n '/^org\.apache\.zookeeper\.server\.[A-Za-z.]*Main$/{n;p;}')
    [ -z "$config" ] || break
  done
  set -f
  absolute() { case $1 in /* | '') echo "$1" ;; *) echo "$process/cwd/$1" ;; esac; }
  config=$(absolute "$config")
  setting() { tr -d ' \t\r' <"$config" | sed -n "s/^$1=//p" | tail -n 1; }
  # srvr HOST PORT: prints the server's mode and its last transaction id, or nothing if it isn't serving.
  srvr() {
    timeout 5 bash -c 'exec 3<>"/dev/tcp/$0/$1" && printf srvr >&3 && cat <&3' "$1" "$2" 2>/dev/null |
      sed -n '/^Zxid: /{s///;h;}; /^Mode: /{s///;G;s/\n/ /;p;}'
  }
  # parse server.ID=HOST:PORT:PORT[:observer][;[ADDRESS:]CLIENT_PORT]
  parse() {
    id=${1%%=*} id=${id#server.} host=${1#*=} kind=voter address='' port=$client_port
    case $host in *:observer*) kind=observer ;; esac
    case $host in *\;*:*) address=${host#*;} address=${address%:*} ;; esac
    case $host in *\;*) port=${host##*[;:]} ;; esac
    case $host in \[*) host=${host#?} host=${host%%]*} ;; *) host=${host%%:*} ;; esac
  }
# A follower reports its mode only once it has synchronised with the leader. `ruok` answers long before that.
state: |
  ill() { printf 'healthy=no\nnote=%s\n' "$1"; exit; }
  [ -r "$config" ] || { echo 'found no ZooKeeper process with a readable configuration file'; exit 1; }
  command -v bash >/dev/null && command -v timeout >/dev/null || { echo 'its container needs bash and timeout'; exit 1; }
  data=$(absolute "$(setting dataDir)") log=$(absolute "$(setting dataLogDir)") dynamic=$(setting dynamicConfigFile)
  client_port=$(setting clientPort) own_address=$(setting clientPortAddress) own_id=$(cat "$data/myid" 2>/dev/null)
  servers=$(tr -d ' \t\r' <"$(absolute "${dynamic:-$config}")" | grep '^server\.')
  for server in $servers; do
    parse "$server"
    [ "$id" != "$own_id" ] || client_port=$port own_address=${address:-$own_address}
  done
  [ -n "$client_port" ] || { echo 'it has no client port without TLS, which the profile needs'; exit 1; }
  case $own_address in '' | 0.0.0.0 | *:*) own_address=$STS_POD_IP ;; esac

  set -- $(srvr "$own_address" "$client_port")
  mode=$1 zxid=$2
  if [ "$mode" = leader ]; then echo leader=yes; else echo leader=no; fi
  echo "role=${mode:-not serving}"
  case $mode in
  # With no peer to copy from, the transaction log is what must survive a restart.
  standalone) printf 'healthy=yes\ndata=%s\n' "${log:-$data}" && exit ;;
  leader | follower | observer) echo "data=$data" ;;
  *) ill 'it is not serving: it has no quorum, or is still synchronising with the leader' ;;
  esac

  # Ask every server of the ensemble, since some may be in no pod that the plugin knows.
  answers=$(for server in $servers; do
    parse "$server"
    if [ "$id" = "$own_id" ]; then echo "$kind:$mode:$zxid"; else echo "$kind:$(srvr "$host" "$port" | tr ' ' :)" & fi
  done; wait)
  voters=0 voting=0 serving=0 latest=''
  for answer in $answers; do
    case $answer in voter:*) voters=$((voters + 1)) ;; esac
    case $answer in voter:leader:* | voter:follower:*) voting=$((voting + 1)) ;; esac
    case $answer in *:leader:* | *:follower:* | *:observer:*) serving=$((serving + 1)) ;; esac
    case $answer in *:leader:*) latest=${answer##*:} ;; esac
  done
  [ -n "$latest" ] || ill 'no server of its ensemble answers as the leader on the client port'
  printf 'healthy=yes\nmembers=%s\n' "$serving"
  # The upper half of an id counts elections, and the lower half the transactions since. After an election, a follower
  # keeps its old id until the next transaction.
  echo "position=$((zxid >> 32 == latest >> 32 ? zxid & 0xffffffff : 0))"
  echo "target=$((latest & 0xffffffff))"
  [ $((2 * (voting - 1))) -le "$voters" ] || echo elects=yes
  if [ "$mode" != observer ] && [ "$voting" -lt "$voters" ] && [ $((2 * (voting - 1))) -le "$voters" ]; then
    printf 'stoppable=no\nnote=only %s of %s voters are serving\n' "$voting" "$voters"
  fi
