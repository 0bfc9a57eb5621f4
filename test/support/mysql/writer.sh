#!/bin/bash
# Inserts rows until /tmp/stop exists. After a failure it tries the next of MEMBERS.
IFS=, read -ra nodes <<<"$MEMBERS"
client=$(command -v mariadb || echo mysql) node=0
for ((key = 0; ; key++)); do
  [ ! -e /tmp/stop ] || exit 0
  address=${nodes[node % ${#nodes[@]}]}
  if "$client" --host "${address%:*}" --port "${address#*:}" --user app --connect-timeout 2 \
    --execute "insert into app.writes values ($key)" &>/dev/null; then
    echo "ack $key $EPOCHREALTIME"
  else
    node=$((node + 1))
  fi
  sleep 0.3
done
