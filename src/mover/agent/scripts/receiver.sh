# shellcheck shell=sh
# Serves the new volume to the one source that holds the client key.
. "$SCRIPTS/base.sh"
. "$SCRIPTS/lifecycle.sh"

server=''
# shellcheck disable=SC2317,SC2329 # Called on exit.
tidy() { [ -z "$server" ] || kill "$server" 2>/dev/null; }

say starting
check_tools
[ -z "${BLOCK:-}" ] || check_device
sshd=$(PATH=$PATH:/usr/sbin:/sbin command -v sshd) || fail tools 'The image has no sshd.'
(umask 077 && cat "$KEYS/host-key" >host-key)
cat >sshd_config <<END
ListenAddress $POD_IP
Port $PORT
HostKey "$WORK/host-key"
AuthorizedKeysFile "$KEYS/client-key.pub"
AuthenticationMethods publickey
PermitRootLogin prohibit-password
StrictModes no
DisableForwarding yes
PermitTTY no
PermitUserRC no
PidFile none
UseDNS no
ClientAliveInterval 10
ClientAliveCountMax 6
LogLevel INFO
SetEnv "PATH=$PATH" "SCRIPTS=$SCRIPTS" "WORK=$WORK" "TARGET=$TARGET"
END
# Debian's sshd wants this when it runs as root.
mkdir -p /run/sshd 2>/dev/null || :
: >sshd.log
"$sshd" -D -f "$WORK/sshd_config" -E "$WORK/sshd.log" &
server=$!
until grep -q 'Server listening' sshd.log; do
  kill -0 "$server" 2>/dev/null || fail tools "sshd did not start: $(cat errors sshd.log | tail -n 2)"
  sleep 0.05
done

while kill -0 "$server" 2>/dev/null; do
  say listening
  : >sshd.log
  sleep 60 &
  wait $!
done
fail transfer "sshd ended: $(tail -n 2 sshd.log)"
