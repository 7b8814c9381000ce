#!/usr/bin/env python3
"""Cases in which Baton differs from ActiveMQ on purpose.

baton_cases.py HOST:PORT [name-substring ...]
"""

import time

from stomp_cases import PERSISTENT, durable, echo, numbered
from stomp_harness import WAIT, case, check, equal, forget_cases, main, now_ms

forget_cases()


def mentions(error, cause):
    check(cause in error["message"], f"an ERROR about {cause}", error)


@case
def unmarked_message_is_persistent_and_dead_lettered_only_by_nack(t):
    client = t.connect()
    client.send(t.queue(), "expired", {"tag": t.tag, "expires": now_ms() - 1})
    client.send(t.queue(), "rejected", {"tag": t.tag})
    client.nack(client.subscribe(t.queue(), ack="client").expect_one("rejected").has(PERSISTENT))
    t.dead_letters().expect_only("rejected")


@case
def true_in_any_case_is_persistent(t):
    echo(t, t.connect(), headers={"persistent": "True"}).has(PERSISTENT)


@case
def backlog_fills_the_whole_prefetch(t):
    client = t.connect()
    client.write(b"".join(client.encode("SEND", {"destination": t.queue()}, body) for body in numbered(1003)))
    client.round_trip()
    client.subscribe(t.queue(), ack="client").expect_only(*numbered(1000))


@case
def wildcard_subscription_with_a_receipt_gets_the_backlog(t):
    client = t.connect()
    for name in "ab":
        client.send(t.queue(name), name)
    client.request("SUBSCRIBE", {"id": "all", "destination": t.queue("*")})
    check(client.pump(lambda: len(client.messages) == 2, WAIT), "two messages", client.messages)


@case
def temp_queue_of_another_connection_cannot_be_read(t):
    service = t.consume(t.queue())
    t.connect().send(t.queue(), "ping", {"reply-to": "/temp-queue/r"})
    service.client.rejected("SUBSCRIBE", {"id": "thief", "destination": service.next()["reply-to"]})


@case
def durable_marks_what_it_sends_again(t):
    subscription = durable(t, ack="client")
    subscription.client.send(t.topic(), "x")
    subscription.expect("x")
    subscription.client.disconnect()
    durable(t).expect_one("x").has({"redelivered": "true"})


@case
def bad_values_get_an_error_that_names_the_header(t):
    client = t.connect()
    for name in ["priority", "expires", "timestamp", "JMSXGroupSeq", "AMQ_SCHEDULED_DELAY", "AMQ_SCHEDULED_REPEAT"]:
        mentions(client.rejected("SEND", {"destination": t.queue(), name: "soon"}), name)
    for name in ["activemq.prefetchSize", "activemq.priority"]:
        mentions(client.rejected("SUBSCRIBE", {"id": "1", "destination": t.queue(), name: "many"}), name)
    for destination in ["", "/queue/", ",", "/queue/a,,/queue/b"]:
        mentions(client.rejected("SEND", {"destination": destination}), "empty name")
    client.subscribe(t.queue()).expect_nothing()


@case
def header_cannot_forge_a_frame_for_1_0(t):
    subscription = t.connect("1.0").subscribe(t.queue())
    t.connect().send(t.queue(), "real", {"note": "a\nforged:1\n\nbody\0MESSAGE"})
    subscription.expect_only("real")[0].has({"forged": None, "note": "a\\nforged:1\\n\\nbody\ufffdMESSAGE"})


@case
def text_that_is_not_utf8_is_kept(t):
    client = t.connect()
    subscription = client.subscribe(t.queue())
    client.post("SEND", {"destination": t.queue()}, b"caf\xe9 \xf0\x9f\x98\x80")
    equal(subscription.next().body, b"caf\xe9 \xf0\x9f\x98\x80", "body")


@case
def stale_ack_after_a_reconnect_acknowledges_nothing(t):
    t.connect().send_all(t.queue(), "abc")
    before = t.consume(t.queue(), {"id": "1"}, ack="client")
    stale = before.expect(*"abc")[2]
    before.client.disconnect()
    after = t.consume(t.queue(), {"id": "1"}, ack="client")
    first = after.expect(*"abc")[0]
    mentions(after.client.rejected("ACK", {"id": stale["ack"]}), "reconnect")
    after.client.ack(first)
    after.client.disconnect()
    t.consume(t.queue()).expect_only(*"bc")


@case
def heartbeats_on_the_interval_keep_the_connection(t):
    client = t.connect(headers={"heart-beat": "1000,0"})
    for _ in range(5):
        time.sleep(1)
        client.write("\n")
    client.round_trip()


@case
def numbered_resend_is_stored_once(t):
    for numbers in [(1, 2), (2, 3)]:
        client = t.connect(headers={"baton.producer": t.tag})
        client.connected.has({"baton.producer": t.tag})
        for number in numbers:
            client.send(t.queue(), str(number), {"baton.sequence": number})
        mentions(client.rejected("SEND", {"destination": t.queue()}), "baton.sequence")
        client.drop()
    t.consume(t.queue()).expect_only(*"123")[0].has({"message-id": f"{t.tag}:-1:1:1", "baton.sequence": None})


@case
def error_reaches_a_client_that_is_still_writing(t):
    endless = b"x" * (4 << 20)
    for start, cause in {
        "": "command length",
        "SEND\n": "header length",
        "SEND\ncontent-length:104857601\n\n": "data length",
        "SEND\ncontent-length:ten\n\n": "content-length",
        "SEND\ndestination:q\n\0": "empty line",
        "MESSAGE\n\n\0": "MESSAGE",
    }.items():
        client = t.connect()
        client.write(client.encode("SEND", {"destination": t.queue(), "receipt": "kept"}) + start.encode() + endless)
        client.receipt("kept")
        mentions(client.reply("ERROR"), cause)
        client.expect_close()


@case
def large_frame_before_login_is_refused(t):
    client = t.open()
    client.write(b"CONNECT\n\n" + b"x" * 40_000)
    mentions(client.reply("ERROR"), "frame size")
    client.expect_close()


if __name__ == "__main__":
    main()
