# shellcheck shell=sh disable=SC2034,SC2154
# The way to the new volume: it is mounted here, or else in the pod at $RECEIVER.

STREAMS=${STREAMS:-4}
# Each stream keeps a connection of its own, so that one core's cipher is not the limit.
stream=1

# In KiB a second. Only a warm pass has one.
limit=''
limit_bandwidth() { if [ -n "${BYTES_PER_SECOND:-}" ]; then limit=$(((BYTES_PER_SECOND + 1023) / 1024)); fi; }

remote() { [ -n "${RECEIVER:-}" ]; }

# on_target COMMAND [NUMBER...]: see target.sh.
on_target() {
  if remote; then
    # shellcheck disable=SC2016 # Expanded by the receiver.
    ssh -F ssh_config -S "link.$stream" receiver 'sh "$SCRIPTS/target.sh"' "$@"
  else
    sh "$SCRIPTS/target.sh" "$@"
  fi
}

# to_target OPTION...: rsync, from the old volume's root to the new one's.
to_target() {
  if remote; then
    # shellcheck disable=SC2016
    rsync --rsh="ssh -F ssh_config -S link.$stream" --rsync-path='sh "$SCRIPTS/target.sh" rsync' "$@" "$SOURCE/" receiver:./
  else
    rsync "$@" "$SOURCE/" "$TARGET/"
  fi
}

# in_streams COMMAND...: runs it once for each stream, all at once.
in_streams() {
  workers='' count=0
  while [ $((count += 1)) -le "$STREAMS" ]; do
    (stream=$count && "$@") &
    workers="$workers $!"
  done
  for worker in $workers; do must wait "$worker"; done
  intact
}

# True for only one of the streams that ask.
claim() { (set -C && : >"$1") 2>/dev/null; }

open_link() {
  remote || return 0
  need ssh
  (umask 077 && cat "$KEYS/client-key" >client-key)
  echo "receiver $(cat "$KEYS/host-key.pub")" >known_hosts
  cat >ssh_config <<END
HostName $RECEIVER
Port $PORT
HostKeyAlias receiver
UserKnownHostsFile "$WORK/known_hosts"
GlobalKnownHostsFile /dev/null
StrictHostKeyChecking yes
CheckHostIP no
UpdateHostKeys no
IdentityFile "$WORK/client-key"
IdentitiesOnly yes
BatchMode yes
Ciphers aes128-gcm@openssh.com,chacha20-poly1305@openssh.com
ConnectTimeout 10
ServerAliveInterval 10
ServerAliveCountMax 6
ControlMaster auto
ControlPersist 900
LogLevel ERROR
END
  # A new NetworkPolicy can take a moment to apply.
  clock
  patience=$((now + 12000))
  until on_target ping </dev/null 2>refusal; do
    clock
    if [ "$now" -gt "$patience" ] || grep -q -e 'Permission denied' -e 'Host key' refusal; then
      fail unreachable "$(tail -n 2 refusal)"
    fi
    sleep 1
  done
}

close_link() {
  for socket in link.*; do
    if [ -S "$socket" ]; then ssh -F ssh_config -S "$socket" -O exit receiver 2>/dev/null; fi
  done
}
