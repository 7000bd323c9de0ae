"""A worker on the node in a home, with so many slots. It ends when the benchmark does."""

import sys
import threading

import rookery

home, queue, slots = sys.argv[1:]
stop = threading.Event()
threading.Thread(target=lambda: (sys.stdin.read(), stop.set()), daemon=True).start()
with rookery.connect(home) as node:
    print("ready", flush=True)
    node.tasks.work(queue, lambda task, context: None, concurrency=int(slots), stop=stop)
