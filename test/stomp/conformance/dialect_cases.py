#!/usr/bin/env python3
"""The finer points of ActiveMQ's dialect. ActiveMQ 5.17.2 passes these cases too.

dialect_cases.py HOST:PORT [name-substring ...]
"""

import json

from stomp_cases import PERSISTENT, durable, echo, selected
from stomp_harness import Subscription, case, check, equal, forget_cases, main

forget_cases()

MAP_JSON = '{"map":{"entry":{"string":["a","b"]}}}'
MAP_XML = "<map>\n  <entry>\n    <string>a</string>\n    <string>b</string>\n  </entry>\n</map>"


@case
def connected_mirrors_the_offer_and_the_request(t):
    headers = {"heart-beat": "30000,20000", "client-id": t.tag, "request-id": "7"}
    connected = t.connect("1.0", headers).connected
    connected.has({"heart-beat": "20000,30000", "session": t.tag, "response-id": "7"})
    check("ActiveMQ" in connected["server"], "a server by which libraries choose the dialect", connected)


@case
def bad_heartbeat_is_refused(t):
    for offer in ["1000", "a,b", "1,2,3"]:
        client = t.open()
        client.post("CONNECT", {"accept-version": "1.2", "heart-beat": offer})
        check("heart-beat" in client.reply("ERROR")["message"], "the header named", offer)
        client.expect_close()


@case
def connect_may_follow_an_error_and_not_be_repeated(t):
    client = t.open()
    client.rejected("SUBSCRIBE", {"destination": t.queue()})
    client.handshake({"accept-version": "1.2"})
    client.rejected("CONNECT", {"accept-version": "1.2"})
    client.round_trip()


@case
def errors_leave_transactions_intact(t):
    client = t.connect()
    client.begin("tx")
    client.send(t.queue(), "kept", {"transaction": "tx"})
    client.rejected("BEGIN", {"transaction": "tx"})
    client.rejected("SEND", {"destination": t.queue(), "transaction": "other"})
    client.rejected("SEND", {"destination": t.queue(), "amq-msg-type": "map"})
    client.rejected("UNSUBSCRIBE", {"id": "none"})
    for command in ["BEGIN", "COMMIT", "ABORT", "ACK", "NACK", "UNSUBSCRIBE"]:
        client.rejected(command)
    client.commit("tx")
    client.subscribe(t.queue()).expect_only("kept")


@case
def input_is_unescaped_in_1_0_and_names_are_untouched(t):
    subscription = t.consume(t.queue())
    t.connect("1.0").write(f"SEND\ndestination:{t.queue()}\na\\cb:c\\cd\\te\n\nx\0")
    message = subscription.next()
    check(r"a\cb:c\cd\\te" in message.lines, "the header as sent", message.lines)


@case
def header_limits_end_the_connection(t):
    echo(t, t.connect(), headers={"long": "x" * 10_000, **{f"h{i}": i for i in range(900)}})
    for headers in [{"long": "x" * 11_000}, {f"h{i}": i for i in range(1100)}]:
        client = t.connect()
        client.post("SEND", {"destination": t.queue(), **headers})
        check("maximum" in client.reply("ERROR")["message"], "the limit named", "")
        client.expect_close()


@case
def message_type_header_overrides_content_length(t):
    client = t.connect()
    subscription = client.subscribe(t.queue())
    client.send(t.queue(), "bytes", {"amq-msg-type": "bytes"})
    client.send(t.queue(), b"text", {"amq-msg-type": "text"})
    for message in subscription.expect("bytes", "text"):
        message.has({"amq-msg-type": message.text, "content-length": str(len(message.body))})


@case
def headers_of_the_broker_are_ignored_on_send(t):
    forged = {"message-id": "forged", "subscription": "forged", "redelivered": "true", "JMSXUserID": "forged"}
    message = echo(t, t.connect(), headers={**forged, "JMSXGroupID": "g", "timestamp": 5, "persistent": "false"})
    message.has({"redelivered": None, "JMSXUserID": None, "JMSXGroupID": None, "timestamp": "5", "persistent": None})
    check("forged" not in str(message.lines), "no forged header", message.lines)


@case
def jms_names_and_a_bare_reply_to(t):
    headers = {"JMSType": "t", "JMSCorrelationID": "c", "priority": 12, "reply-to": "bare"}
    echo(t, t.connect(), headers=headers).has({"type": "t", "correlation-id": "c", "priority": "9", "reply-to": "bare"})


@case
def destination_options_and_padding_are_dropped(t):
    client = t.connect()
    client.send(f" {t.queue()}?consumer.prefetchSize=1", "x")
    client.subscribe(t.queue()).expect_one("x").has({"destination": t.queue()})


@case
def composite_subscription_names_the_single_source(t):
    client = t.connect()
    subscription = client.subscribe(f"{t.topic('a')},{t.topic('b')}")
    for name in "ab":
        client.send(t.topic(name), name)
        subscription.expect_one(name).has({"destination": t.topic(name)})


@case
def temp_destination_ends_with_its_owner(t):
    service, caller = t.consume(t.queue()), t.connect()
    caller.send(t.queue(), "ping", {"reply-to": "/temp-queue/r"})
    reply_to = service.next()["reply-to"]
    check(reply_to.startswith("/remote-temp-queue/"), "a remote name", reply_to)
    caller.disconnect()
    service.client.rejected("SEND", {"destination": reply_to})


@case
def temp_topic_reaches_its_owner(t):
    service, replies = t.consume(t.queue()), t.consume("/temp-topic/r")
    replies.client.send(t.queue(), "ping", {"reply-to": "/temp-topic/r"})
    service.client.send(service.next()["reply-to"], "pong")
    replies.expect_one("pong").has({"destination": "/temp-topic/r"})


@case
def one_id_may_name_several_subscriptions(t):
    client = t.connect()
    for name in "ab":
        subscription = client.subscribe(t.queue(name), {"id": "1"}, ack="client")
    for name in "ab":
        client.send(t.queue(name), name)
        client.ack(subscription.expect_one(name))


@case
def version_1_0_unsubscribes_by_destination_and_lacks_later_features(t):
    client = t.connect("1.0")
    client.request("SUBSCRIBE", {"destination": t.queue(), "ack": "client"})
    client.send(t.queue(), "x")
    client.rejected("NACK", client.ack_headers(Subscription(client, None).next()))
    client.rejected("SUBSCRIBE", {"destination": t.queue(), "browser": "true"})
    client.request("UNSUBSCRIBE", {"destination": t.queue()})
    t.consume(t.queue()).expect_one("x").has({"redelivered": "true"})


@case
def unknown_ack_mode_is_auto(t):
    client = t.connect("1.1")
    client.send(t.queue(), "x")
    client.rejected("ACK", client.ack_headers(client.subscribe(t.queue(), ack="manual").next()))
    client.disconnect()
    t.consume(t.queue()).expect_nothing()


@case
def second_ack_is_an_error_on_a_topic_too(t):
    for version in ["1.0", "1.1", "1.2"]:
        client = t.connect(version)
        subscription = client.subscribe(t.topic(), ack="client")
        client.send(t.topic(), "x")
        message = subscription.next()
        client.ack(message)
        client.rejected("ACK", client.ack_headers(message))


@case
def nack_covers_one_message_in_client_mode(t):
    client = t.connect()
    client.send_all(t.queue(), "abc", {"persistent": "false"})
    client.nack(client.subscribe(t.queue(), ack="client").expect(*"abc")[1])
    client.disconnect()
    t.consume(t.queue()).expect_only(*"ac")


@case
def transacted_ack_frees_prefetch_and_may_be_repeated_after_abort(t):
    client = t.connect()
    client.send_all(t.queue(), "ab")
    subscription = client.subscribe(t.queue(), ack="client-individual", prefetch=1)
    first = subscription.expect_only("a")[0]
    client.begin("tx")
    client.ack(first, "tx")
    subscription.expect("b")
    client.abort("tx")
    client.ack(first)
    client.disconnect()
    t.consume(t.queue()).expect_only("b")


@case
def prefetch_of_zero_delivers_nothing(t):
    t.connect().send(t.queue(), "x")
    t.consume(t.queue(), prefetch=0).expect_nothing()


@case
def full_exclusive_consumer_keeps_the_queue(t):
    ordinary = t.consume(t.queue())
    owner = t.consume(t.queue(), {"activemq.exclusive": "true"}, ack="client", prefetch=1)
    t.connect().send_all(t.queue(), "ab")
    first = owner.expect_one("a")
    ordinary.expect_nothing()
    owner.client.ack(first)
    owner.expect("b")


@case
def full_consumer_of_higher_priority_is_passed_over(t):
    low = t.consume(t.queue())
    high = t.consume(t.queue(), {"activemq.priority": 5}, ack="client", prefetch=1)
    t.connect().send_all(t.queue(), "ab")
    high.expect("a")
    low.expect("b")


@case
def retroactive_subscriber_gets_the_retained_message(t):
    t.connect().send_all(t.topic(), "ab", {"ActiveMQ.Retain": "true"})
    t.consume(t.topic(), {"activemq.retroactive": "true"}).expect_only("b")
    t.consume(t.topic()).expect_nothing()


@case
def durable_is_refused_on_a_queue_and_kept_while_attached(t):
    subscription = durable(t)
    name = {"id": subscription.id, "activemq.subscriptionName": "news"}
    subscription.client.rejected("SUBSCRIBE", {**name, "id": "q", "destination": t.queue()})
    subscription.client.rejected("UNSUBSCRIBE", name)


@case
def durable_with_a_changed_selector_loses_its_backlog(t):
    durable(t, selector="a = 1").client.disconnect()
    t.connect().send(t.topic(), "x", {"a": 1, **PERSISTENT})
    durable(t, selector="a > 0").expect_nothing()


@case
def selector_takes_the_type_of_the_literal(t):
    selected(t, "n > 10", {"10.5": {"n": "10.5"}, "11": {"n": "11"}}).expect_only("11")


@case
def map_is_rendered_as_the_subscriber_asks(t):
    wanted = {"jms-map-json": MAP_JSON, "jms-json": MAP_JSON, "jms-map-xml": MAP_XML, None: "", "unknown": ""}
    subscriptions = {name: t.consume(t.topic(), {"transformation": name}) for name in wanted}
    t.connect().send(t.topic(), MAP_JSON, {"transformation": "jms-map-json"})
    t.connect().send(t.topic(), MAP_XML, {"transformation": "jms-map-xml"})
    for name, body in wanted.items():
        message = subscriptions[name].expect(body, body)[0]
        message.has({"transformation": "jms-map-json" if name in (None, "jms-json") else name})


@case
def text_that_is_no_map_is_kept_with_an_error(t):
    message = echo(t, t.connect(), '{"a":1}', {"transformation": "jms-map-json"})
    equal(message.text, '{"a":1}', "body")
    check("transformation-error" in message.headers, "a transformation-error", message)


@case
def advisory_reports_an_existing_consumer_as_json(t):
    consumer = t.consume(t.queue(), prefetch=7)
    advisories = t.advisories(f"Consumer.Queue.{t.tag}.q")
    arrival = advisories.next().has({"type": "Advisory", "transformation": "jms-advisory-json"})
    info = json.loads(arrival.text)["ConsumerInfo"]
    equal(info["destination"]["string"], f"{t.tag}.q", "destination")
    consumer.unsubscribe()
    removed = json.loads(advisories.next().text)["RemoveInfo"]["objectId"]
    equal(removed, {"@class": "ConsumerId", **info["consumerId"]}, "the departed consumer")


if __name__ == "__main__":
    main()
