"""With HOST:PORT, lists the keys that this server has. Otherwise creates keys until /tmp/stop exists."""

import itertools
import logging
import os
import sys
import time

from kazoo.client import KazooClient

logging.disable()
client = KazooClient(
    sys.argv[1] if sys.argv[1:] else os.environ["MEMBERS"],
    connection_retry={"max_tries": -1, "max_delay": 0.5},
)
client.start(timeout=120)

if sys.argv[1:]:
    print("\n".join(client.get_children("/")))
else:
    for key in itertools.count():
        if os.path.exists("/tmp/stop"):
            break
        try:
            client.create_async(f"/{key}").get(timeout=2)
            print("ack", key, time.time(), flush=True)
        except Exception as error:
            print("failed", key, repr(error), flush=True)
        time.sleep(0.2)
client.stop()
