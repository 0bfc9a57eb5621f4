"""An AMQP client: `write`, `read QUEUE HOST`, or `put QUEUE HOST TYPE [MEMBERS]`."""

import itertools
import os
import sys
import time

import pika

QUEUES = {"orders": "quorum", "events": "stream"}
PERSISTENT = pika.BasicProperties(delivery_mode=2)


def connect(host):
    credentials = pika.PlainCredentials("app", os.environ["RABBITMQ_PASSWORD"])
    channel = pika.BlockingConnection(pika.ConnectionParameters(host, credentials=credentials)).channel()
    channel.confirm_delivery()
    return channel


def publish(channel, queue, key):
    channel.basic_publish("", queue, key, PERSISTENT, mandatory=True)


def write():
    """Publishes each key to both queues until /tmp/stop exists. After a failure it turns to the next node."""
    hosts = itertools.cycle(os.environ["MEMBERS"].split(","))
    channel = connect(next(hosts))
    for queue, kind in QUEUES.items():
        channel.queue_declare(queue, durable=True, arguments={"x-queue-type": kind})
    for key in itertools.count():
        if os.path.exists("/tmp/stop"):
            return
        try:
            channel = channel or connect(next(hosts))
            for queue in QUEUES:
                publish(channel, queue, str(key))
            print("ack", key, time.time(), flush=True)
        except (pika.exceptions.AMQPError, OSError):
            channel = None
        time.sleep(0.05)


def read(queue, host):
    """Prints every message, and leaves them all there. A stream is read from that node's own replica."""
    channel = connect(host)
    is_stream = QUEUES.get(queue) == "stream"
    channel.basic_qos(prefetch_count=1000 if is_stream else 0)
    consumers = 1 if QUEUES.get(queue) != "quorum" else 10  # Each gets at most 2,000 from a quorum queue.

    def show(_channel, method, _properties, body):
        nonlocal last
        last = time.time()
        print(body.decode())
        if is_stream:
            channel.basic_ack(method.delivery_tag)

    for _ in range(consumers):
        channel.basic_consume(queue, show, arguments={"x-stream-offset": "first"} if is_stream else None)
    last = time.time()
    while time.time() - last < 3:
        channel.connection.process_data_events(0.2)
    channel.connection.close()


def put(queue, host, kind, members=None):
    """Declares a queue on that node, with one message."""
    channel = connect(host)
    size = {"x-quorum-initial-group-size": int(members)} if members else {}
    channel.queue_declare(queue, durable=True, arguments={"x-queue-type": kind, **size})
    publish(channel, queue, "precious")
    channel.connection.close()


{"write": write, "read": read, "put": put}[sys.argv[1]](*sys.argv[2:])
