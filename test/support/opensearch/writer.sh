#!/bin/bash
# Indexes documents until /tmp/stop exists, through each node in turn. The index has one shard, with one replica.
IFS=, read -ra nodes <<<"$MEMBERS"
for ((key = 0; ; key++)); do
  [ ! -e /tmp/stop ] || exit 0
  if curl --silent --fail --max-time 5 --request PUT --json '{}' "http://${nodes[key % ${#nodes[@]}]}/writes/_doc/$key" >/dev/null; then
    echo "ack $key $EPOCHREALTIME"
  fi
  sleep 0.5
done
