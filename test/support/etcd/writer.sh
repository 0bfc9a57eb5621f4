#!/bin/bash
# Puts keys until /tmp/stop exists. A member that doesn't answer soon is given up for the next.
IFS=, read -ra members <<<"$MEMBERS"
turn=0
for ((key = 0; ; key++)); do
  [ ! -e /tmp/stop ] || exit 0
  if etcdctl --endpoints "${members[turn % ${#members[@]}]}" --dial-timeout 200ms --command-timeout 200ms put "w/$key" x &>/dev/null; then
    echo "ack w/$key $EPOCHREALTIME"
    sleep "${PAUSE:-0.3}"
  else
    turn=$((turn + 1))
  fi
done
