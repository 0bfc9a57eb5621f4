#!/bin/bash
# Inserts rows until /tmp/stop exists, through each node in turn.
IFS=, read -ra nodes <<<"$MEMBERS"
for ((key = 0; ; key++)); do
  [ ! -e /tmp/stop ] || exit 0
  if mariadb --host "${nodes[key % ${#nodes[@]}]}" --port 13306 --user app --connect-timeout 1 \
    --execute "insert into app.writes values ($key)" &>/dev/null; then
    echo "ack $key $EPOCHREALTIME"
  fi
  sleep 0.1
done
