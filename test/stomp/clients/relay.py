"""Relays a queue with stomp.py. Arguments: FROM TO HOST:PORT HOST:PORT"""

import contextlib
import sys
import threading

import stomp

source, target, *addresses = sys.argv[1:]
hosts = [(host, int(port)) for host, port in (address.split(":") for address in addresses)]


class Relay(stomp.ConnectionListener):
    def __init__(self):
        self.connection = stomp.Connection12(hosts, heartbeats=(5000, 5000), reconnect_attempts_max=-1)
        self.connection.set_listener("relay", self)
        self.lost = threading.Event()

    def on_message(self, frame):
        self.connection.ack(frame.headers["ack"])
        self.connection.send(target, frame.body)

    def on_disconnected(self):
        self.lost.set()


while True:
    relay = Relay()
    # A master that is being killed may still accept a connection, and then reset it.
    with contextlib.suppress(stomp.exception.StompException, OSError):
        relay.connection.connect(wait=True)
        relay.connection.subscribe(source, id="relay", ack="client-individual")
        relay.lost.wait()
