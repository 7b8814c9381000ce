"""A small STOMP client and the runner for the STOMP conformance cases.

A case file marks its functions with @case and ends by calling main():

    FILE HOST:PORT [name-substring ...]

Each case gets a Context, which opens connections and hands out destination names
that no other case or run uses, so all cases run at once against one broker.
The broker must allow anonymous logins, run its scheduler and send advisories.
"""

import itertools
import re
import socket
import sys
import threading
import time
import uuid
from dataclasses import dataclass

WAIT = 30.0  # seconds to wait for something that must arrive
QUIET = 0.7  # seconds to listen for something that must not arrive
RUN_LIMIT = 60.0  # seconds after which every unfinished case has failed

DLQ = "/queue/ActiveMQ.DLQ"

_ESCAPES = {
    "1.0": {},
    "1.1": {"\\": "\\\\", "\n": "\\n", ":": "\\c"},
    "1.2": {"\\": "\\\\", "\n": "\\n", ":": "\\c", "\r": "\\r"},
}
_END_OF_HEADERS = re.compile(rb"\r?\n\r?\n")


class Failure(Exception):
    """The broker did something other than what the case expects."""

    def __init__(self, expected, got):
        super().__init__(f"expected {expected}, got {got}")


def brief(value):
    """A repr that fits on a failure line."""
    text = repr(value)
    return text if len(text) <= 240 else f"{text[:240]}... ({len(text)} characters)"


def equal(got, expected, what):
    if got != expected:
        raise Failure(f"{what} {brief(expected)}", brief(got))


def check(condition, expected, got):
    if not condition:
        raise Failure(expected, brief(got))


def now_ms():
    return int(time.time() * 1000)


def texts(messages):
    return [message.text for message in messages]


def _escape(text, version):
    return text.translate(str.maketrans(_ESCAPES[version]))


def _unescape(text, version):
    if version == "1.0":
        return text
    plain = {escaped: character for character, escaped in _ESCAPES[version].items()}

    def replace(match):
        check(match[0] in plain, f"only STOMP {version} escapes in a header", text)
        return plain[match[0]]

    return re.sub(r"\\.?", replace, text)


@dataclass(repr=False)
class Frame:
    command: str
    headers: dict  # unescaped; the first of a repeated header wins
    lines: list  # the header lines as they were on the wire
    body: bytes

    def __repr__(self):
        if self.command == "ERROR":
            return f"ERROR {self.headers.get('message')!r}"
        return f"{self.command} {self.body[:40]!r} {self.headers}"

    def __getitem__(self, name):
        check(name in self.headers, f"a {name} header", self)
        return self.headers[name]

    @property
    def text(self):
        return self.body.decode(errors="replace")

    @property
    def redelivered(self):
        return self.headers.get("redelivered") == "true"

    def has(self, headers):
        """Checks header values. A value of None means the header must be absent."""
        equal({name: self.headers.get(name) for name in headers}, headers, "headers")
        return self


class Client:
    """One connection. Unless a method says otherwise it waits for the broker's receipt."""

    def __init__(self, address):
        self.version = "1.0"
        self.connected = None  # the CONNECTED frame
        self.closed = False  # whether the broker has closed the connection
        self.heartbeats = 0  # line ends seen between frames
        self.messages = []  # MESSAGE frames not yet taken
        self.replies = []  # other frames not yet taken
        self._buffer = bytearray()
        self._ids = itertools.count(1)
        try:
            self._socket = socket.create_connection(address, WAIT)
        except OSError as error:
            raise Failure("a TCP connection", error) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    # Writing

    def encode(self, command, headers=None, body=b""):
        version = "1.0" if command in ("CONNECT", "STOMP") else self.version
        lines = [
            f"{_escape(name, version)}:{_escape(str(value), version)}"
            for name, value in (headers or {}).items()
            if value is not None
        ]
        head = "\n".join([command, *lines, "", ""]).encode()
        return head + (body.encode() if isinstance(body, str) else body) + b"\0"

    def write(self, data):
        """Writes raw bytes (or text, as UTF-8) without waiting."""
        self._socket.settimeout(WAIT)
        try:
            self._socket.sendall(data.encode() if isinstance(data, str) else data)
        except OSError as error:
            raise Failure("the broker to accept a write", error) from None

    def post(self, command, headers=None, body=b""):
        """Writes one frame without waiting."""
        self.write(self.encode(command, headers, body))

    def drop(self):
        """Closes the socket without a DISCONNECT."""
        self._socket.close()

    # Reading

    def _parse(self):
        """Removes and returns the first complete frame in the buffer, if there is one."""
        buffer = self._buffer
        padding = re.match(rb"[\r\n]*", buffer).end()
        self.heartbeats += buffer.count(b"\n", 0, padding)
        del buffer[:padding]
        gap = _END_OF_HEADERS.search(buffer)
        if not gap:
            return None
        line_end = r"\r?\n" if self.version == "1.2" else r"\n"
        command, *lines = re.split(line_end, buffer[: gap.start()].decode())
        headers = {}
        for line in lines:
            name, colon, value = line.partition(":")
            check(colon, "a colon in every header line", line)
            headers.setdefault(_unescape(name, self.version), _unescape(value, self.version))
        start = gap.end()
        if "content-length" in headers:
            end = start + int(headers["content-length"])
        else:
            end = buffer.find(b"\0", start)
        if not 0 <= end < len(buffer):
            return None
        equal(buffer[end], 0, "after content-length bytes the byte")
        frame = Frame(command, headers, lines, bytes(buffer[start:end]))
        del buffer[: end + 1]
        return frame

    def pump(self, done, seconds):
        """Reads until done() is true, the broker closes, or time is up. Returns done()."""
        deadline = time.monotonic() + seconds
        while not done() and not self.closed and time.monotonic() < deadline:
            self._socket.settimeout(max(deadline - time.monotonic(), 0.001))
            try:
                data = self._socket.recv(1 << 20)
            except TimeoutError:
                break
            except ConnectionError:
                data = b""
            self.closed = not data
            self._buffer += data
            while frame := self._parse():
                (self.messages if frame.command == "MESSAGE" else self.replies).append(frame)
        return done()

    def state(self):
        """What happened instead, for a failure line."""
        if self.replies:
            return brief(self.replies[0])
        return "a closed connection" if self.closed else "nothing more"

    def reply(self, command):
        """Returns the next frame other than MESSAGE, which must be a `command` frame."""
        self.pump(lambda: self.replies, WAIT)
        if not self.replies or self.replies[0].command != command:
            raise Failure(command, self.state())
        return self.replies.pop(0)

    def receipt(self, receipt_id):
        self.reply("RECEIPT").has({"receipt-id": receipt_id})

    def expect_close(self):
        check(self.pump(lambda: self.closed, WAIT), "the broker to close the connection", "still open")

    # STOMP commands

    def handshake(self, headers, command="CONNECT"):
        self.post(command, {"host": "localhost", **headers})
        return self.await_connected()

    def await_connected(self):
        self.connected = self.reply("CONNECTED")
        version = self.connected.headers.get("version", "1.0")
        check(version in _ESCAPES, "a known STOMP version", version)
        self.version = version
        return self.connected

    def _post_with_receipt(self, command, headers, body):
        receipt_id = f"r{next(self._ids)}"
        self.post(command, {**(headers or {}), "receipt": receipt_id}, body)
        return receipt_id

    def request(self, command, headers=None, body=b""):
        self.receipt(self._post_with_receipt(command, headers, body))

    def rejected(self, command, headers=None, body=b""):
        """Sends a frame that must be answered by an ERROR naming its receipt."""
        receipt_id = self._post_with_receipt(command, headers, body)
        return self.reply("ERROR").has({"receipt-id": receipt_id})

    def send(self, destination, body="", headers=None):
        """A str goes as a text message; bytes go with a content-length."""
        length = {"content-length": len(body)} if isinstance(body, bytes) else {}
        self.request("SEND", {"destination": destination, **length, **(headers or {})}, body)

    def send_all(self, destination, bodies, headers=None):
        for body in bodies:
            self.send(destination, body, headers)

    def subscribe(self, destination, headers=None, *, ack=None, prefetch=None, selector=None):
        headers = {
            "id": f"s{next(self._ids)}",
            "destination": destination,
            "ack": ack,
            "selector": selector,
            "activemq.prefetchSize": prefetch,
            **(headers or {}),
        }
        if destination.startswith("/queue/") and re.search(r"[*>,]", destination):
            # With a receipt, ActiveMQ can leave the backlog of such a subscription undelivered.
            self.post("SUBSCRIBE", headers)
        else:
            self.request("SUBSCRIBE", headers)
        # ActiveMQ sends the receipt before it opens the prefetch window. One more round
        # trip makes sure that the subscription takes part in dispatch from here on.
        self.round_trip()
        return Subscription(self, headers["id"])

    def ack_headers(self, message):
        if self.version == "1.2":
            return {"id": message["ack"]}
        subscription = message["subscription"] if self.version == "1.1" else None
        return {"message-id": message["message-id"], "subscription": subscription}

    def ack(self, message, transaction=None):
        self.request("ACK", {**self.ack_headers(message), "transaction": transaction})

    def nack(self, message):
        self.request("NACK", self.ack_headers(message))

    def begin(self, transaction):
        self.request("BEGIN", {"transaction": transaction})

    def commit(self, transaction):
        self.request("COMMIT", {"transaction": transaction})

    def abort(self, transaction):
        self.request("ABORT", {"transaction": transaction})

    def round_trip(self):
        """Proves that the connection works, with an empty transaction."""
        transaction = f"ping{next(self._ids)}"
        self.post("BEGIN", {"transaction": transaction})
        self.abort(transaction)

    def disconnect(self):
        self.request("DISCONNECT")
        self.drop()


class Subscription:
    """The MESSAGE frames of one subscription id (None for a STOMP 1.0 one without an id)."""

    def __init__(self, client, subscription_id):
        self.client = client
        self.id = subscription_id

    def _waiting(self):
        return [m for m in self.client.messages if m.headers.get("subscription") == self.id]

    def _remove(self, messages):
        taken = set(map(id, messages))
        self.client.messages[:] = [m for m in self.client.messages if id(m) not in taken]
        return messages

    def take(self, count, expected=None):
        """Returns the next `count` messages."""
        self.client.pump(lambda: len(self._waiting()) >= count or self.client.replies, WAIT)
        messages = self._waiting()[:count]
        if len(messages) < count:
            got = f"{brief(texts(messages))} and then {self.client.state()}"
            raise Failure(expected or f"{count} message(s)", got)
        return self._remove(messages)

    def next(self):
        return self.take(1)[0]

    def drain(self, seconds=QUIET):
        """Returns whatever arrives in the given time. The connection must stay healthy."""
        if self.client.pump(lambda: self.client.replies or self.client.closed, seconds):
            raise Failure("a healthy connection", self.client.state())
        return self._remove(self._waiting())

    def expect(self, *bodies):
        """The next messages must have these bodies, in this order. Returns them."""
        messages = self.take(len(bodies), f"messages {brief(list(bodies))}")
        equal(texts(messages), list(bodies), "messages")
        return messages

    def expect_one(self, body):
        return self.expect(body)[0]

    def expect_only(self, *bodies):
        messages = self.expect(*bodies)
        self.expect_nothing()
        return messages

    def expect_any_order(self, *bodies):
        """Exactly these bodies must arrive, in any order. Returns them sorted by body."""
        messages = self.take(len(bodies), f"messages {brief(sorted(bodies))}") + self.drain()
        equal(sorted(texts(messages)), sorted(bodies), "messages")
        return sorted(messages, key=lambda message: message.text)

    def expect_nothing(self, seconds=QUIET):
        equal(texts(self.drain(seconds)), [], "further messages")

    def unsubscribe(self):
        self.client.request("UNSUBSCRIBE", {"id": self.id})


def shares(subscriptions, bodies):
    """The subscriptions together must get each body once. Returns the bodies that each got."""
    received = [[] for _ in subscriptions]

    def listen(seconds):
        for share, subscription in zip(received, subscriptions, strict=True):
            share += texts(subscription.drain(seconds / len(subscriptions)))

    deadline = time.monotonic() + WAIT
    while sum(map(len, received)) < len(bodies) and time.monotonic() < deadline:
        listen(0.1)
    listen(QUIET)
    equal(sorted(itertools.chain(*received)), sorted(bodies), "messages")
    return received


class Context:
    """What a case works with: connections that are closed for it, and names of its own."""

    def __init__(self, address, case_name):
        self.address = address
        self.tag = f"{case_name}_{uuid.uuid4().hex[:10]}"  # one segment of a destination name
        self._clients = []

    def queue(self, suffix="q"):
        return f"/queue/{self.tag}.{suffix}"

    def topic(self, suffix="t"):
        return f"/topic/{self.tag}.{suffix}"

    def open(self):
        """A TCP connection on which nothing has been sent."""
        client = Client(self.address)
        self._clients.append(client)
        return client

    def connect(self, version="1.2", headers=None):
        client = self.open()
        client.handshake({"accept-version": version, **(headers or {})})
        equal(client.version, version, "version")
        return client

    def consume(self, destination, headers=None, **options):
        """Subscribes on a new connection."""
        return self.connect().subscribe(destination, headers, **options)

    def dead_letters(self):
        """Subscribes to the messages in the shared DLQ that were sent with {"tag": self.tag}."""
        return self.consume(DLQ, selector=f"tag = '{self.tag}'")

    def advisories(self, name):
        """Subscribes to the topic ActiveMQ.Advisory.<name>."""
        return self.consume(f"/topic/ActiveMQ.Advisory.{name}")

    def close(self):
        for client in self._clients:
            client.drop()


_cases = {}


def case(function):
    if _cases.setdefault(function.__name__, function) is not function:
        raise ValueError(f"two cases are named {function.__name__}")
    return function


def forget_cases():
    """Drops the cases of a file that was imported only for its helpers."""
    _cases.clear()


def _run(name, address, outcomes):
    context = Context(address, name)
    try:
        _cases[name](context)
        outcomes[name] = None
    except Failure as failure:
        outcomes[name] = f"{failure} (line {_line_in_case(failure, name)})"
    except Exception as error:  # noqa: BLE001 - a reply too malformed for the case to examine
        line = _line_in_case(error, name)
        outcomes[name] = f"expected a well-formed reply, got {brief(error)} (line {line})"
    finally:
        context.close()


def _line_in_case(error, name):
    trace = error.__traceback__
    while trace.tb_next and trace.tb_frame.f_code is not _cases[name].__code__:
        trace = trace.tb_next
    return trace.tb_lineno


def main():
    target = re.fullmatch(r"\[?(.+?)\]?:(\d+)", sys.argv[1]) if len(sys.argv) > 1 else None
    if not target:
        print(f"usage: {sys.argv[0]} HOST:PORT [name-substring ...]", file=sys.stderr)
        sys.exit(2)
    address, patterns = (target[1], int(target[2])), sys.argv[2:]
    names = [name for name in _cases if not patterns or any(p in name for p in patterns)]
    if not names:
        print(f"no case matches {patterns}", file=sys.stderr)
        sys.exit(2)

    outcomes = dict.fromkeys(names, f"expected an end within {RUN_LIMIT:.0f} s, got none")
    threads = [threading.Thread(target=_run, args=(n, address, outcomes), daemon=True) for n in names]
    deadline = time.monotonic() + RUN_LIMIT
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))

    failures = {name: outcome for name, outcome in outcomes.copy().items() if outcome}
    for name, outcome in failures.items():
        print(f"FAIL {name}: {outcome}")
    print(f"{len(names) - len(failures)} passed, {len(failures)} failed")
    sys.exit(1 if failures else 0)
