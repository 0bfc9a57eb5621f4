# Inserts rows until /tmp/stop exists, on whichever server takes writes.
import itertools
import os
import time

import psycopg2

cursor = None
for key in itertools.count():
    if os.path.exists("/tmp/stop"):
        break
    try:
        if cursor is None:
            connection = psycopg2.connect(target_session_attrs="read-write", connect_timeout=2)
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute("create table if not exists ledger (key int primary key)")
        cursor.execute("insert into ledger values (%s)", [key])
        print("ack", key, time.time(), flush=True)
    except psycopg2.Error:
        cursor = None
    time.sleep(0.05)
