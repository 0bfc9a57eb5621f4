#!/bin/bash
# Puts keys until /tmp/stop exists. It knows every member, as etcd's clients do, and tries again if one doesn't answer soon.
for ((key = 0; ; key++)); do
  [ ! -e /tmp/stop ] || exit 0
  if etcdctl --endpoints "$MEMBERS" --dial-timeout 200ms --command-timeout 200ms put "w/$key" x &>/dev/null; then
    echo "ack w/$key $EPOCHREALTIME"
    sleep "$PAUSE"
  fi
done
