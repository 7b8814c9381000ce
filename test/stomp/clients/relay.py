"""Relays a queue with stomp.py. Arguments: FROM TO HOST:PORT HOST:PORT"""

import sys
import threading

import stomp

source, target, *addresses = sys.argv[1:]
hosts = [(host, int(port)) for host, port in (address.split(":") for address in addresses)]
connection = stomp.Connection12(hosts, heartbeats=(5000, 5000), reconnect_attempts_max=-1)
lost = threading.Event()


class Relay(stomp.ConnectionListener):
    def on_message(self, frame):
        connection.ack(frame.headers["ack"])
        connection.send(target, frame.body)

    def on_disconnected(self):
        lost.set()


connection.set_listener("relay", Relay())
while True:
    lost.clear()
    connection.connect(wait=True)
    connection.subscribe(source, id="relay", ack="client-individual")
    lost.wait()
