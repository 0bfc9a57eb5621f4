#!/bin/bash
# `write` puts objects until /tmp/stop exists, and turns to the next server after a failure. `read ORDINAL LAST` prints
# the objects that a server returns.
s3() {
  curl --silent --fail --user "$MINIO_ROOT_USER:$MINIO_ROOT_PASSWORD" --aws-sigv4 aws:amz:us-east-1:s3 \
    --header 'X-Amz-Content-Sha256: UNSIGNED-PAYLOAD' "http://db-$1.db:$((FIRST_PORT + $1))/writes$2" "${@:3}"
}

if [ "$1" = read ]; then
  s3 "$2" "/[0-$3]"
  exit 0
fi
until s3 0 '' --request PUT; do sleep 0.5; done
for ((key = 0, server = 0; ; key++)); do
  [ ! -e /tmp/stop ] || exit 0
  if s3 $server "/$key" --max-time 2 --request PUT --data-binary "$key"$'\n'; then
    echo "ack $key $EPOCHREALTIME"
    sleep "$PAUSE"
  else
    server=$(((server + 1) % 4))
    echo "trying db-$server"
    sleep 0.02
  fi
done
