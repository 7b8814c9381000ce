#!/usr/bin/env python3
"""STOMP conformance cases. The expectations are what Apache ActiveMQ Classic does.

    stomp_cases.py HOST:PORT [name-substring ...]

Reference broker: ActiveMQ 5.17.2 with its scheduler on. docs/stomp.md describes
the dialect, and the faults of ActiveMQ that these cases deliberately do not require.
"""

import random
import time

from stomp_harness import DLQ, Subscription, case, check, equal, main, now_ms, shares

PERSISTENT = {"persistent": "true"}


def numbered(count):
    return [f"m{i}" for i in range(count)]


def echo(t, client, body="x", headers=None):
    """Sends one message through a queue and returns it as the same client receives it."""
    subscription = client.subscribe(t.queue())
    client.send(t.queue(), body, headers)
    return subscription.next()


def selected(t, selector, messages):
    """Publishes {body: headers} to a topic and returns the subscription with the selector."""
    client = t.connect()
    subscription = client.subscribe(t.topic(), selector=selector)
    for body, headers in messages.items():
        client.send(t.topic(), body, headers)
    return subscription


def durable(t, **options):
    """Opens, or resumes, the case's durable subscription on a new connection."""
    client = t.connect(headers={"client-id": t.tag})
    return client.subscribe(t.topic(), {"activemq.subscriptionName": "news"}, **options)


# Connecting and heart-beats


@case
def connect_without_accept_version_speaks_1_0(t):
    client = t.open()
    client.write("CONNECT\n\n\0")
    client.await_connected()
    equal(client.version, "1.0", "version")
    client.request("SUBSCRIBE", {"destination": t.queue()})
    client.send(t.queue(), "no id needed")
    Subscription(client, None).expect("no id needed")


@case
def connect_picks_highest_common_version(t):
    for offer, version in {"1.0,1.1,1.2": "1.2", "1.0,1.1": "1.1", "1.0": "1.0"}.items():
        client = t.open()
        client.handshake({"accept-version": offer}).has({"version": version})
        equal(echo(t, client, offer).text, offer, "body")
        client.disconnect()


@case
def connect_with_no_common_version_is_refused(t):
    client = t.open()
    client.post("CONNECT", {"accept-version": "9.0", "host": "localhost"})
    client.reply("ERROR")
    client.expect_close()


@case
def connect_with_stomp_command_and_any_host(t):
    client = t.open()
    client.handshake({"accept-version": "1.2", "host": "not-this-broker"}, "STOMP")
    equal(echo(t, client, "hello").text, "hello", "body")


@case
def connect_with_duplicate_client_id_is_refused(t):
    first = t.connect(headers={"client-id": t.tag})
    second = t.open()
    second.post("CONNECT", {"accept-version": "1.2", "host": "localhost", "client-id": t.tag})
    second.reply("ERROR")
    second.expect_close()
    first.round_trip()


@case
def heartbeat_offer_is_accepted(t):
    """The agreed interval is the larger of the two sides' values; 0 switches a direction off."""
    client = t.connect(headers={"heart-beat": "30000,20000"})
    sends, wants = map(int, client.connected["heart-beat"].split(","))
    check(0 < sends <= 20000 and 0 < wants <= 30000, "the offered intervals", client.connected)
    equal(echo(t, client, "hello").text, "hello", "body")


@case
def heartbeats_are_sent_to_an_idle_client(t):
    client = t.connect(headers={"heart-beat": "0,500"})
    client.pump(lambda: client.heartbeats >= 5, 6)
    check(client.heartbeats >= 5, "5 heart-beats within 6 s", client.heartbeats)
    client.round_trip()


@case
def heartbeat_silence_closes_the_connection(t):
    client = t.connect(headers={"heart-beat": "1000,0"})
    client.expect_close()


# Framing


@case
def escapes_round_trip_in_1_2(t):
    value = "a:b\nc\\d\re"
    message = echo(t, t.connect(), headers={"note": value}).has({"note": value})
    check(r"note:a\cb\nc\\d\re" in message.lines, "the value escaped on the wire", message.lines)


@case
def escapes_round_trip_in_1_1(t):
    value = "a:b\nc\\d"
    message = echo(t, t.connect("1.1"), headers={"note": value}).has({"note": value})
    check(r"note:a\cb\nc\\d" in message.lines, "the value escaped on the wire", message.lines)


@case
def escapes_are_not_written_in_1_0(t):
    value = "http://example:80/a\\b"
    echo(t, t.connect("1.0"), headers={"note": value}).has({"note": value})


@case
def header_padding_is_trimmed_only_in_1_0(t):
    subscription = t.consume(t.queue())
    for version, expected in {"1.0": "padded", "1.2": "  padded "}.items():
        t.connect(version).send(t.queue(), version, {"note": "  padded "})
        subscription.expect_one(version).has({"note": expected})


@case
def crlf_line_ends_in_1_2(t):
    client = t.open()
    client.write("CONNECT\r\naccept-version:1.2\r\nhost:localhost\r\n\r\n\0")
    client.await_connected().has({"version": "1.2"})
    subscription = client.subscribe(t.queue())
    client.write(f"SEND\r\ndestination:{t.queue()}\r\nnote:v\r\n\r\nline\r\n\0")
    subscription.expect_one("line\r\n").has({"note": "v"})


@case
def repeated_header_first_value_wins(t):
    client = t.connect()
    subscription = client.subscribe(t.queue())
    client.write(f"SEND\ndestination:{t.queue()}\nnote:first\nnote:second\n\nx\0")
    subscription.next().has({"note": "first"})


@case
def binary_body_with_nuls(t):
    body = b"\0" + bytes(range(256)) + b"\0\n\nSEND\n\n\0"
    message = echo(t, t.connect(), body).has({"content-length": str(len(body))})
    equal(message.body, body, "body")


@case
def text_message_has_no_content_length(t):
    """Clients tell a text message from a bytes message by this header."""
    client = t.connect()
    subscription = client.subscribe(t.queue())
    client.send_all(t.queue(), ["text", b"bytes"])
    subscription.expect_one("text").has({"content-length": None})
    subscription.expect_one("bytes").has({"content-length": "5"})


@case
def utf8_in_body_and_headers(t):
    text = "grüße 世界 €"
    message = echo(t, t.connect(), text, {"note": text, "clé": "v"}).has({"note": text, "clé": "v"})
    equal(message.text, text, "body")


@case
def frame_split_into_single_bytes(t):
    client = t.connect()
    subscription = client.subscribe(t.queue())
    headers = {"destination": t.queue(), "note": "a:é", "content-length": 3}
    for byte in client.encode("SEND", headers, b"a\0b"):
        client.write(bytes([byte]))
        time.sleep(0.002)
    subscription.expect_one("a\0b").has({"note": "a:é"})


@case
def frames_pipelined_in_one_write(t):
    client = t.connect()
    bodies = numbered(50)
    frames = [client.encode("SEND", {"destination": t.queue(), "receipt": b}, b) for b in bodies]
    client.write(b"".join(frames))
    equal(sorted(client.reply("RECEIPT")["receipt-id"] for _ in bodies), sorted(bodies), "receipts")
    client.subscribe(t.queue()).expect_only(*bodies)


@case
def large_persistent_binary_message(t):
    body = random.Random(1).randbytes(3 << 20)
    t.connect().send(t.queue(), body, PERSISTENT)
    equal(t.consume(t.queue()).next().body, body, "body")


# Receipts and errors. STOMP 1.2 tells a broker to close after any ERROR, and 1.1 after a failed
# SEND or SUBSCRIBE. ActiveMQ stays open; that is required here only where the protocol allows it.


@case
def receipt_for_disconnect_covers_earlier_sends(t):
    client = t.connect()
    for body in numbered(10):
        client.post("SEND", {"destination": t.queue()}, body)
    client.disconnect()
    t.consume(t.queue()).expect_only(*numbered(10))


@case
def error_for_unknown_command_closes(t):
    client = t.connect()
    client.post("FROBNICATE")
    check(client.reply("ERROR")["message"], "a description in the message header", "")
    client.expect_close()


@case
def error_for_send_before_connect(t):
    client = t.open()
    client.post("SEND", {"destination": t.queue()}, "too early")
    client.reply("ERROR")
    t.connect().send(t.queue(), "in time")
    t.consume(t.queue()).expect_only("in time")


@case
def error_for_send_without_destination_leaves_1_0_open(t):
    client = t.connect("1.0")
    client.rejected("SEND", body="lost")
    equal(echo(t, client, "still here").text, "still here", "body")


@case
def error_for_unknown_ack_or_transaction_leaves_1_1_open(t):
    client = t.connect("1.1")
    subscription = client.subscribe(t.queue(), ack="client")
    client.send(t.queue(), "once")
    message = subscription.next()
    client.ack(message)
    client.rejected("ACK", client.ack_headers(message))
    client.rejected("COMMIT", {"transaction": "never-begun"})
    client.send(t.queue(), "still here")
    subscription.expect("still here")


@case
def error_for_bad_subscribe(t):
    t.connect().rejected("SUBSCRIBE", {"destination": t.queue()})
    t.connect().rejected("SUBSCRIBE", {"id": "1"})
    t.connect().rejected("SUBSCRIBE", {"id": "1", "destination": t.queue(), "selector": "a = = 1"})


@case
def error_for_wrong_content_length_closes(t):
    client = t.connect()
    client.post("SEND", {"destination": t.queue(), "content-length": 2}, "longer")
    client.reply("ERROR")
    client.expect_close()
    t.consume(t.queue()).expect_nothing()


# Message headers


@case
def headers_default_values(t):
    client = t.connect()
    subscription = client.subscribe(t.queue(), {"id": "mine"})
    client.send_all(t.queue(), ["a", "b"])
    first, second = subscription.expect("a", "b")
    first.has({"destination": t.queue(), "priority": "4", "expires": "0"})
    first.has(dict.fromkeys(["redelivered", "receipt", "reply-to", "correlation-id"]))
    check(abs(int(first["timestamp"]) - now_ms()) < 60_000, "a timestamp of about now", first)
    check(first["message-id"] != second["message-id"], "distinct message ids", first["message-id"])


@case
def headers_jms_fields_round_trip(t):
    headers = {
        "correlation-id": "order:17",
        "type": "invoice",
        "priority": "7",
        "persistent": "true",
        "expires": str(now_ms() + 600_000),
        "reply-to": t.topic("replies"),
        "content-type": "application/json;charset=utf-8",
        "x-custom": "kept",
    }
    echo(t, t.connect(), "{}", headers).has(headers)


@case
def priority_does_not_reorder_by_default(t):
    client = t.connect()
    for priority in "1940":
        client.send(t.queue(), priority, {"priority": priority, **PERSISTENT})
    for message in client.subscribe(t.queue()).expect(*"1940"):
        message.has({"priority": message.text})


@case
def expired_persistent_message_goes_to_dlq(t):
    client = t.connect()
    client.send(t.queue(), "stale", {"expires": now_ms() + 2000, "tag": t.tag, **PERSISTENT})
    client.send(t.queue(), "fresh", PERSISTENT)
    time.sleep(2.3)
    client.subscribe(t.queue()).expect_only("fresh")
    t.dead_letters().expect_one("stale").has({"original-destination": t.queue(), "expires": "0"})


# Acknowledgement and redelivery


@case
def ack_auto_consumes_on_delivery(t):
    client = t.connect()
    client.send_all(t.queue(), "abc", PERSISTENT)
    client.subscribe(t.queue()).expect(*"abc")
    client.disconnect()
    t.consume(t.queue()).expect_nothing()


@case
def ack_client_is_cumulative(t):
    client = t.connect()
    client.send_all(t.queue(), "abcd")
    client.ack(client.subscribe(t.queue(), ack="client").expect(*"abcd")[2])
    client.disconnect()
    t.consume(t.queue()).expect_only("d")


@case
def ack_client_individual_is_not_cumulative(t):
    client = t.connect("1.1")
    client.send_all(t.queue(), "abcd")
    client.ack(client.subscribe(t.queue(), ack="client-individual").expect(*"abcd")[2])
    client.disconnect()
    t.consume(t.queue()).expect_only(*"abd")


@case
def ack_by_message_id_alone_in_1_0(t):
    client = t.connect("1.0")
    client.send_all(t.queue(), "ab")
    client.ack(client.subscribe(t.queue(), ack="client").expect(*"ab")[0])
    client.disconnect()
    t.consume(t.queue()).expect_only("b")


@case
def redelivery_after_dropped_connection(t):
    t.connect().send(t.queue(), "work", PERSISTENT)
    crashing = t.consume(t.queue(), ack="client")
    first = crashing.expect_one("work")
    equal(first.redelivered, False, "redelivered")
    crashing.client.drop()
    again = t.consume(t.queue()).expect_one("work")
    again.has({"redelivered": "true", "message-id": first["message-id"]})


@case
def redelivery_comes_before_undelivered_messages(t):
    client = t.connect()
    client.send_all(t.queue(), "abcde")
    subscription = client.subscribe(t.queue(), ack="client", prefetch=2)
    subscription.expect(*"ab")
    subscription.unsubscribe()
    messages = client.subscribe(t.queue()).expect_only(*"abcde")
    equal([m.text for m in messages if m.redelivered], ["a", "b"], "redelivered")


@case
def nack_sends_persistent_message_to_dlq(t):
    client = t.connect()
    subscription = client.subscribe(t.queue(), ack="client-individual")
    client.send(t.queue(), "poison", {"tag": t.tag, **PERSISTENT})
    client.nack(subscription.next())
    dead = t.dead_letters().expect_one("poison")
    dead.has({"destination": DLQ, "original-destination": t.queue()})
    subscription.expect_nothing()


@case
def nack_discards_non_persistent_message(t):
    client = t.connect("1.1")
    client.send_all(t.queue(), ["poison", "good"], {"tag": t.tag, "persistent": "false"})
    subscription = client.subscribe(t.queue(), ack="client-individual", prefetch=1)
    client.nack(subscription.expect_one("poison"))
    subscription.expect_only("good")
    t.dead_letters().expect_nothing()


# Transactions


@case
def transaction_sends_appear_on_commit(t):
    subscription = t.consume(t.queue())
    client = t.connect()
    client.begin("tx")
    client.send_all(t.queue(), "abc", {"transaction": "tx", **PERSISTENT})
    subscription.expect_nothing()
    client.commit("tx")
    subscription.expect_only(*"abc")[0].has({"transaction": None})


@case
def transaction_abort_discards_sends(t):
    client = t.connect()
    client.begin("tx")
    client.send(t.queue(), "aborted", {"transaction": "tx"})
    client.send(t.queue(), "outside")
    client.abort("tx")
    client.subscribe(t.queue()).expect_only("outside")


@case
def transaction_is_aborted_by_disconnect(t):
    client = t.connect()
    client.send(t.queue(), "input")
    message = client.subscribe(t.queue(), ack="client-individual").next()
    client.begin("tx")
    client.ack(message, "tx")
    client.send(t.queue(), "output", {"transaction": "tx"})
    client.disconnect()
    t.consume(t.queue()).expect_only("input")


@case
def transaction_commit_applies_acks(t):
    client = t.connect()
    client.send_all(t.queue(), "abc", PERSISTENT)
    messages = client.subscribe(t.queue(), ack="client").expect(*"abc")
    client.begin("tx")
    client.ack(messages[1], "tx")
    client.commit("tx")
    client.disconnect()
    t.consume(t.queue()).expect_only("c")


@case
def transaction_abort_leaves_acked_message_with_the_consumer(t):
    client = t.connect()
    client.send(t.queue(), "work")
    subscription = client.subscribe(t.queue(), ack="client-individual")
    message = subscription.next()
    client.begin("tx")
    client.ack(message, "tx")
    client.abort("tx")
    subscription.expect_nothing()
    subscription.unsubscribe()
    t.consume(t.queue()).expect_one("work").has({"redelivered": "true"})


# Dispatch among the consumers of a queue


@case
def prefetch_limits_unacknowledged_messages(t):
    client = t.connect()
    client.send_all(t.queue(), "abcdef")
    subscription = client.subscribe(t.queue(), ack="client-individual", prefetch=3)
    client.ack(subscription.expect_only(*"abc")[1])
    subscription.expect_only("d")


@case
def consumers_share_a_queue(t):
    consumers = [t.consume(t.queue()), t.consume(t.queue())]
    bodies = numbered(20)
    t.connect().send_all(t.queue(), bodies)
    for share in shares(consumers, bodies):
        check(len(share) >= 5, "at least 5 of 20 messages for each consumer", share)
        equal(share, sorted(share, key=bodies.index), "a share in the order")


@case
def exclusive_consumer_takes_all_and_fails_over(t):
    owner = t.consume(t.queue(), {"activemq.exclusive": "true"})
    standby = t.consume(t.queue(), {"activemq.exclusive": "true"})
    producer = t.connect()
    producer.send_all(t.queue(), "abcd")
    owner.expect(*"abcd")
    owner.client.disconnect()
    producer.send_all(t.queue(), "ef")
    standby.expect_only(*"ef")


@case
def consumer_priority_prefers_the_higher(t):
    low = t.consume(t.queue(), {"activemq.priority": 1})
    high = t.consume(t.queue(), {"activemq.priority": 5})
    t.connect().send_all(t.queue(), "abcd")
    high.expect(*"abcd")
    low.expect_nothing()


@case
def message_group_sticks_to_one_consumer(t):
    consumers = [t.consume(t.queue()), t.consume(t.queue())]
    groups = "abcdefghijklmnopqrst"
    bodies = [group + n for batch in ("12", "3") for group in groups for n in batch]
    producer = t.connect()
    for body in bodies:
        producer.send(t.queue(), body, {"JMSXGroupID": body[0]})
    for share in shares(consumers, bodies):
        check(share, "some of the 20 groups for each consumer", share)
        for group in {body[0] for body in share}:
            equal([body[1] for body in share if body[0] == group], list("123"), f"of group {group}")


@case
def browser_lists_without_consuming(t):
    client = t.connect()
    client.send_all(t.queue(), "abc", PERSISTENT)
    browser = client.subscribe(t.queue(), {"browser": "true"})
    browser.expect(*"abc")
    browser.expect_one("").has({"browser": "end", "destination": t.queue()})
    browser.unsubscribe()
    client.subscribe(t.queue()).expect_only(*"abc")


# Selectors


@case
def selector_leaves_other_messages_on_the_queue(t):
    client = t.connect()
    for body, colour in zip("abcd", ["red", "blue", "Red", "red"], strict=True):
        client.send(t.queue(), body, {"colour": colour})
    client.subscribe(t.queue(), selector="colour = 'red'").expect_only(*"ad")
    client.subscribe(t.queue()).expect_only(*"bc")


@case
def selector_compares_string_headers_as_numbers(t):
    messages = {n: {"size": n} for n in ["9", "10", "11", "many", "100"]}
    selected(t, "size > 10", messages).expect_only("11", "100")


@case
def selector_like_in_and_null(t):
    messages = {
        "match": {"sku": "AB-1", "region": "eu"},
        "wrong sku": {"sku": "XAB-1", "region": "eu"},
        "wrong region": {"sku": "AB-2", "region": "asia"},
        "held": {"sku": "AB-3", "region": "us", "hold": "yes"},
        "also": {"sku": "AC-44", "region": "us"},
    }
    selector = "sku LIKE 'A_-%' AND region IN ('eu', 'us') AND hold IS NULL"
    selected(t, selector, messages).expect_only("match", "also")


@case
def selector_on_jms_fields(t):
    messages = {
        "priority": {"priority": 8},
        "plain": {},
        "type": {"type": "alert"},
        "correlation": {"correlation-id": "c1"},
    }
    selector = "JMSPriority > 6 OR JMSType = 'alert' OR JMSCorrelationID = 'c1'"
    selected(t, selector, messages).expect_only("priority", "type", "correlation")


@case
def selector_compares_string_headers_as_decimals(t):
    messages = {n: {"price": n} for n in ["9.75", "10.25", "10.5", "11", "100.0"]}
    selected(t, "price > 10.25", messages).expect_only("10.5", "11", "100.0")


# Topics and durable subscriptions


@case
def topic_reaches_every_current_subscriber(t):
    producer = t.connect()
    producer.send(t.topic(), "before", PERSISTENT)
    subscriptions = [t.consume(t.topic()), t.consume(t.topic())]
    producer.send_all(t.topic(), "ab")
    for subscription in subscriptions:
        subscription.expect_only(*"ab")[0].has({"destination": t.topic()})


@case
def unsubscribe_stops_only_that_subscription(t):
    client = t.connect()
    leaving, staying = client.subscribe(t.topic()), client.subscribe(t.topic())
    leaving.unsubscribe()
    client.send(t.topic(), "x")
    staying.expect("x")
    leaving.expect_nothing()


@case
def no_local_skips_own_messages(t):
    client = t.connect()
    subscription = client.subscribe(t.topic(), {"activemq.noLocal": "true"})
    client.send(t.topic(), "mine")
    t.connect().send(t.topic(), "theirs")
    subscription.expect_only("theirs")


@case
def durable_keeps_messages_while_offline(t):
    durable(t).client.disconnect()
    t.connect().send_all(t.topic(), "abc", PERSISTENT)
    durable(t).expect_only(*"abc")


@case
def durable_redelivers_unacknowledged(t):
    subscription = durable(t, ack="client")
    t.connect().send_all(t.topic(), "abc", PERSISTENT)
    subscription.client.ack(subscription.expect(*"abc")[0])
    subscription.client.disconnect()
    durable(t).expect_only(*"bc")


@case
def durable_is_deleted_by_unsubscribe_with_its_name(t):
    subscription = durable(t)
    client = subscription.client
    subscription.unsubscribe()
    client.send(t.topic(), "dropped with the subscription", PERSISTENT)
    client.request("UNSUBSCRIBE", {"id": subscription.id, "activemq.subscriptionName": "news"})
    client.disconnect()
    subscription = durable(t)
    subscription.client.send(t.topic(), "new", PERSISTENT)
    subscription.expect_only("new")


# Destination names


@case
def name_without_prefix_is_a_queue(t):
    client = t.connect()
    client.send(t.tag, "x")
    client.subscribe(f"/queue/{t.tag}").expect_one("x").has({"destination": f"/queue/{t.tag}"})


@case
def wildcard_star_matches_one_segment(t):
    client = t.connect()
    subscription = client.subscribe(t.topic("*.price"))
    for suffix in ["a.price", "a.b.price", "price", "a.volume", "b.price"]:
        client.send(t.topic(suffix), suffix)
    subscription.expect_any_order("a.price", "b.price")[1].has({"destination": t.topic("b.price")})


@case
def wildcard_rest_spans_old_and_new_queues(t):
    client = t.connect()
    client.send(t.queue("in.a"), "old")
    subscription = client.subscribe(t.queue("in.>"))
    client.send(t.queue("in.b.c"), "new")
    client.send(t.queue("out.a"), "other")
    subscription.expect_any_order("old", "new")


@case
def composite_send_reaches_queue_and_topic(t):
    client = t.connect()
    listener = client.subscribe(t.topic())
    client.send(f"{t.queue()},{t.topic()}", "x")
    listener.expect_only("x")[0].has({"destination": t.topic()})
    client.subscribe(t.queue()).expect_only("x")[0].has({"destination": t.queue()})


@case
def virtual_topic_copies_to_each_consumer_queue(t):
    name = f"VirtualTopic.{t.tag}"
    online = t.consume(f"/queue/Consumer.A.{name}")
    t.consume(f"/queue/Consumer.B.{name}").client.disconnect()
    plain = t.consume(f"/topic/{name}")
    t.connect().send_all(f"/topic/{name}", "ab", PERSISTENT)
    online.expect_only(*"ab")
    plain.expect_only(*"ab")
    t.consume(f"/queue/Consumer.B.{name}").expect_only(*"ab")


@case
def temp_queue_request_and_reply(t):
    service = t.consume(t.queue())
    caller = t.connect()
    replies = caller.subscribe("/temp-queue/replies")
    caller.send(t.queue(), "ping", {"reply-to": "/temp-queue/replies"})
    service.client.send(service.expect_one("ping")["reply-to"], "pong")
    replies.expect_one("pong").has({"destination": "/temp-queue/replies"})


@case
def temp_queue_name_is_private_to_its_connection(t):
    one, two = t.consume("/temp-queue/inbox"), t.consume("/temp-queue/inbox")
    one.client.send_all("/temp-queue/inbox", "ab")
    one.expect(*"ab")
    two.expect_nothing()


# Scheduled messages and advisories


@case
def scheduled_delay_holds_the_message_back(t):
    client = t.connect()
    subscription = client.subscribe(t.queue())
    started = time.monotonic()
    client.send(t.queue(), "later", {"AMQ_SCHEDULED_DELAY": 3000, "note": "kept"})
    client.send(t.queue(), "now")
    subscription.expect("now", "later")[1].has({"note": "kept"})
    elapsed = time.monotonic() - started
    check(elapsed > 2.4, "a delay of about 3 s", elapsed)


@case
def scheduled_repeat_adds_deliveries(t):
    client = t.connect()
    subscription = client.subscribe(t.queue())
    schedule = {"AMQ_SCHEDULED_DELAY": 500, "AMQ_SCHEDULED_PERIOD": 500, "AMQ_SCHEDULED_REPEAT": 2}
    client.send(t.queue(), "tick", schedule)
    subscription.expect("tick", "tick", "tick")
    subscription.expect_nothing(1.5)


@case
def advisory_counts_queue_consumers(t):
    advisories = t.advisories(f"Consumer.Queue.{t.tag}.q")
    first = t.consume(t.queue())
    t.consume(t.queue())
    first.unsubscribe()
    equal([message["consumerCount"] for message in advisories.take(3)], ["1", "2", "1"], "counts")


if __name__ == "__main__":
    main()
