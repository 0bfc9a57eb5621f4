#!/bin/bash
# Inserts rows until /tmp/stop exists. psql prints a row only once its commit has been acknowledged.
trap 'exit 0' TERM

until [ -e /tmp/stop ]; do
  psql --dbname "$PRIMARY" --quiet --no-align --tuples-only --field-separator ' ' <<SQL || sleep 0.1
insert into ledger default values
  returning 'ack', md5(ledger::text), extract(epoch from written) \watch interval=$PAUSE count=50
SQL
done
