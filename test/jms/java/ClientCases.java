import static org.apache.activemq.ScheduledMessage.*;

import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.jms.Message;
import javax.jms.Queue;
import javax.transaction.xa.*;
import org.apache.activemq.*;
import org.apache.activemq.advisory.*;
import org.apache.activemq.command.*;

/** The less travelled features of the Java client. Like {@link JmsCases}, all of it holds for ActiveMQ. */
public class ClientCases extends JmsHarness {
    private static final long HOUR = 3_600_000;
    private static final String NO_DELAY = "jms.redeliveryPolicy.initialRedeliveryDelay=0";

    private static <T> T await(BlockingQueue<T> events) throws InterruptedException {
        return events.poll(WAIT_MS, TimeUnit.MILLISECONDS);
    }

    // ---- Logging in ----

    /** The client greets at once, but logs in only when the connection is first used. */
    @Case void login_mayComeLongAfterTheGreeting() throws Exception {
        Connection idle = new ActiveMQConnectionFactory(brokerUrl("wireFormat.maxInactivityDuration=2000",
                "wireFormat.maxInactivityDurationInitalDelay=4000")).createConnection();
        Thread.sleep(8500);
        send(session(start(idle), AUTO), queue("q"), "late");
        expectQueue(queue("q"), "late");
    }

    /** Resource adapters and pools log out and in again without closing the socket. */
    @Case void login_againOnTheSameSocket() throws Exception {
        ActiveMQConnection connection = connect();
        send(queue("q"), "m");
        for (int delivery = 1; delivery <= 3; delivery++) {
            checkDeliveryCount(delivery, expect(session(connection, CLIENT).createConsumer(queue("q")), "m"));
            connection.doCleanup(true);
            connection.setClientID(name("client"));
            connection.start();
        }
    }

    // ---- Sending ----

    private static BlockingQueue<Object> sendWithCallback(Session session, Destination to, String... texts) throws JMSException {
        BlockingQueue<Object> outcomes = new LinkedBlockingQueue<>();
        ActiveMQMessageProducer producer = (ActiveMQMessageProducer) session.createProducer(null);
        for (String text : texts) {
            producer.send(to, session.createTextMessage(text), new AsyncCallback() {
                @Override public void onSuccess() {
                    outcomes.add(text);
                }

                @Override public void onException(JMSException e) {
                    outcomes.add(e);
                }
            });
        }
        return outcomes;
    }

    private TemporaryQueue deletedQueue() throws JMSException {
        TemporaryQueue gone = session(AUTO).createTemporaryQueue();
        gone.delete();
        return gone;
    }

    @Case void send_callbacksConfirmInOrder() throws Exception {
        BlockingQueue<Object> outcomes = sendWithCallback(session(AUTO), queue("q"), numbers(200));
        for (String text : numbers(200)) check("confirmation", text, await(outcomes));
        expectQueue(queue("q"), numbers(200));
    }

    @Case void send_callbackHearsOfAFailure() throws Exception {
        Session session = session(AUTO, "jms.watchTopicAdvisories=false");
        check("failed", true, await(sendWithCallback(session, deletedQueue(), "m")) instanceof JMSException);
    }

    @Case void send_asyncFailureReachesTheExceptionListener() throws Exception {
        Session session = session(AUTO, "jms.watchTopicAdvisories=false", "jms.useAsyncSend=true");
        BlockingQueue<JMSException> errors = new LinkedBlockingQueue<>();
        connectionOf(session).setExceptionListener(errors::add);
        session.createProducer(null).send(deletedQueue(), session.createTextMessage("lost"));
        check("reported", true, await(errors) != null);
        send(session, queue("q"), "still connected");
        expectQueue(queue("q"), "still connected");
    }

    @Case void send_windowIsReplenishedInsideATransaction() throws Exception {
        Session session = session(TRANSACTED, "jms.producerWindowSize=4096");
        send(session, queue("q"), numbers(40));
        session.commit();
        expectQueue(queue("q"), numbers(40));
    }

    @Case void message_emptyHeadersAreNotNull() throws Exception {
        Message empty = message("empty", "JMSXGroupID", "");
        empty.setJMSCorrelationID("");
        empty.setJMSType("");
        send(queue("q"), message("unset"), empty);
        Message got = expect(session(AUTO).createConsumer(queue("q"), "JMSCorrelationID = '' AND JMSType = ''"), "empty");
        check("headers", List.of("", "", ""), Arrays.asList(got.getJMSCorrelationID(), got.getJMSType(), got.getStringProperty("JMSXGroupID")));
        check("unset", null, expect(consumer(queue("q")), "unset").getJMSCorrelationID());
    }

    @Case void message_emptyBodiesAndNullsSurvive() throws Exception {
        Session session = session(AUTO);
        send(queue("q"), session.createTextMessage(null), session.createTextMessage(""), session.createBytesMessage(),
                session.createMapMessage(), session.createObjectMessage(), message("nulls", "nothing", null, "empty", ""));
        MessageConsumer consumer = consumer(queue("q"));
        check("null text", null, take(consumer, TextMessage.class).getText());
        check("empty text", "", take(consumer, TextMessage.class).getText());
        check("no bytes", 0L, take(consumer, BytesMessage.class).getBodyLength());
        check("no entries", false, take(consumer, MapMessage.class).getMapNames().hasMoreElements());
        check("no object", null, take(consumer, ObjectMessage.class).getObject());
        Message nulls = expect(consumer, "nulls");
        check("properties", Arrays.asList(null, ""), Arrays.asList(nulls.getObjectProperty("nothing"), nulls.getObjectProperty("empty")));
    }

    @Case void message_largeBodyArrivesWhole() throws Exception {
        BytesMessage sent = sender().createBytesMessage();
        sent.writeBytes(noise(3_000_000));
        MessageConsumer consumer = consumer(queue("q"));
        send(queue("q"), sent, message("next"));
        check("same bytes", true, Arrays.equals(noise(3_000_000), bytes(take(consumer, BytesMessage.class))));
        expect(consumer, "next");
    }

    @Case void prefetch_zeroInATransactionAndOnTopics() throws Exception {
        Session session = session(connect("jms.prefetchPolicy.all=0", NO_DELAY, "jms.clientID=" + name("client")), TRANSACTED);
        MessageConsumer[] consumers = {
            session.createConsumer(queue("q")), session.createConsumer(topic("t")), session.createDurableSubscriber(topic("t"), "sub")};
        send(queue("q"), "a", "b");
        send(topic("t"), "a", "b");
        for (MessageConsumer consumer : consumers) {
            expect(consumer, "a");
            session.rollback();
            expect(consumer, "a", "b");
            session.commit();
            check("left", null, consumer.receiveNoWait());
        }
    }

    @Case void tx_mayHoldMoreThanThePrefetch() throws Exception {
        send(queue("q"), numbers(30));
        Session session = session(TRANSACTED, "jms.prefetchPolicy.all=4", NO_DELAY);
        MessageConsumer consumer = session.createConsumer(queue("q"));
        expect(consumer, numbers(30));
        session.rollback();
        checkDeliveryCount(2, expect(consumer, numbers(30)));
        session.commit();
        disconnect(session);
        expectQueue(queue("q"));
    }

    /** JmsTemplate closes its consumer before the transaction ends. */
    @Case void tx_outlivesItsConsumer() throws Exception {
        send(queue("q"), "a", "b");
        Session session = session(TRANSACTED, NO_DELAY);
        for (int delivery = 1; delivery <= 2; delivery++) {
            MessageConsumer consumer = session.createConsumer(queue("q"));
            checkDeliveryCount(delivery, expect(consumer, "a"));
            consumer.close();
            if (delivery == 1) session.rollback();
        }
        session.commit();
        expectQueue(queue("q"), "b");
    }

    // ---- Acknowledgement and redelivery ----

    @Case void ack_optimizedOnATopicKeepsFlowing() throws Exception {
        MessageConsumer consumer = session(AUTO, "jms.optimizeAcknowledge=true", "jms.prefetchPolicy.all=10")
                .createConsumer(topic("t"));
        send(topic("t"), numbers(95));
        expectOnly(consumer, numbers(95));
    }

    @Case void ack_synchronous() throws Exception {
        send(queue("q"), "a", "b");
        Session session = session(AUTO, "jms.sendAcksAsync=false");
        expect(session.createConsumer(queue("q")), "a");
        disconnect(session);
        checkDeliveryCount(1, expectOnly(consumer(queue("q")), "b"));
    }

    @Case void ack_spansTheQueuesOfAWildcard() throws Exception {
        send(queue("q.a"), "a1", "a2");
        send(queue("q.b"), "b1");
        Session session = session(CLIENT);
        MessageConsumer consumer = session.createConsumer(queue("q.>"));
        take(consumer);
        take(consumer);
        take(consumer).acknowledge();
        disconnect(session);
        expectQueue(queue("q.>"));
    }

    @Case void ack_individualOnADurableSubscription() throws Exception {
        Session first = session(connectAs("client"), INDIVIDUAL);
        MessageConsumer subscriber = first.createDurableSubscriber(topic("t"), "sub");
        send(topic("t"), "a", "b", "c");
        expect(subscriber, "a", "b").acknowledge();
        disconnect(first);
        expectOnly(session(connectAs("client"), AUTO).createDurableSubscriber(topic("t"), "sub"), "a", "c");
    }

    @Case void redelivery_rollbacksCountForTheNextConsumer() throws Exception {
        send(queue("q"), "seen", "prefetched");
        Session session = session(TRANSACTED, NO_DELAY);
        MessageConsumer consumer = session.createConsumer(queue("q"));
        expect(consumer, "seen");
        session.rollback();
        expect(consumer, "seen");
        session.rollback();
        disconnect(session);
        MessageConsumer next = consumer(queue("q"));
        checkAtLeast("JMSXDeliveryCount", 2, expect(next, "seen").getIntProperty("JMSXDeliveryCount"));
        checkDeliveryCount(1, expect(next, "prefetched"));
    }

    @Case void redelivery_unreadPrefetchIsNotCounted() throws Exception {
        send(queue("q"), "m");
        Session session = session(AUTO);
        for (int i = 0; i < 8; i++) {
            ActiveMQMessageConsumer idle = (ActiveMQMessageConsumer) session.createConsumer(queue("q"));
            eventually("prefetched", 1, idle::getMessageSize);
            idle.close();
        }
        checkDeliveryCount(1, expect(consumer(queue("q")), "m"));
    }

    @Case void redelivery_throwingListenerEndsInTheDlq() throws Exception {
        Message sent = message("poison");
        send(queue("q"), sent, message("next"));
        BlockingQueue<Message> handled = new LinkedBlockingQueue<>();
        session(AUTO, NO_DELAY, "jms.redeliveryPolicy.redeliveryDelay=0", "jms.redeliveryPolicy.maximumRedeliveries=2")
                .createConsumer(queue("q")).setMessageListener(message -> {
                    if (message.equals(sent)) throw new IllegalArgumentException("cannot cope");
                    handled.add(message);
                });
        check("handled", "next", text(await(handled)));
        checkContains("cause", "cannot cope", expect(deadLetters(sent), "poison").getStringProperty("dlqDeliveryFailureCause"));
    }

    @Case void expiry_inTheClientsBuffer() throws Exception {
        ActiveMQMessageConsumer consumer = (ActiveMQMessageConsumer) consumer(queue("q?consumer.prefetchSize=1"));
        Message sent = message("stale");
        send(queue("q"), sent, PERSISTENT, 4, 2000);
        send(queue("q"), "fresh");
        Thread.sleep(2200);
        expectOnly(consumer, "fresh");
        expect(deadLetters(sent), "stale");
    }

    @Case void browse_goesPastThePrefetch() throws Exception {
        send(queue("q"), numbers(30));
        for (int prefetch : new int[] {0, 1, 4}) {
            QueueBrowser browser = session(AUTO, "jms.prefetchPolicy.all=" + prefetch).createBrowser(queue("q"));
            check("messages", 30, Collections.list((Enumeration<?>) browser.getEnumeration()).size());
        }
    }

    /** The way that application servers feed their message-driven beans. */
    @Case void connectionConsumer_feedsAServerSession() throws Exception {
        ActiveMQConnection connection = connect();
        Session session = session(connection, AUTO);
        BlockingQueue<Message> handled = new LinkedBlockingQueue<>();
        session.setMessageListener(handled::add);
        connection.createConnectionConsumer(queue("q"), null, () -> new ServerSession() {
            @Override public Session getSession() {
                return session;
            }

            @Override public void start() {
                session.run();
            }
        }, 3);
        send(queue("q"), numbers(10));
        for (String text : numbers(10)) check("handled", text, text(await(handled)));
    }

    // ---- The scheduler's management destination ----

    private void manage(String action, Destination replyTo, Object... properties) throws JMSException {
        Message request = message(null, properties);
        request.setStringProperty(AMQ_SCHEDULER_ACTION, action);
        request.setJMSReplyTo(replyTo);
        send(new ActiveMQTopic(AMQ_SCHEDULER_MANAGEMENT_DESTINATION), request);
    }

    /** A consumer of this case's jobs, as a browse reports them. */
    private MessageConsumer jobs(Object... range) throws JMSException {
        Session session = session(AUTO);
        Queue replies = session.createTemporaryQueue();
        MessageConsumer jobs = session.createConsumer(replies, "owner = '" + name("") + "'");
        manage(AMQ_SCHEDULER_ACTION_BROWSE, replies, range);
        return jobs;
    }

    private void schedule(String text, long delay) throws JMSException {
        send(queue("q"), message(text, AMQ_SCHEDULED_DELAY, delay, "owner", name("")));
    }

    private static Object[] hoursAhead(long from, long to) {
        return new Object[] {AMQ_SCHEDULER_ACTION_START_TIME, String.valueOf(now() + from * HOUR),
            AMQ_SCHEDULER_ACTION_END_TIME, String.valueOf(now() + to * HOUR)};
    }

    @Case void schedule_browseThenRemoveOne() throws Exception {
        schedule("first", HOUR);
        schedule("second", 2 * HOUR);
        MessageConsumer jobs = jobs();
        String id = expect(jobs, "first").getStringProperty(AMQ_SCHEDULED_ID);
        expectOnly(jobs, "second");
        manage(AMQ_SCHEDULER_ACTION_REMOVE, null, AMQ_SCHEDULED_ID, id);
        expectOnly(jobs(), "second");
    }

    @Case void schedule_browseAndRemoveARange() throws Exception {
        for (int hours : new int[] {100, 102, 104}) schedule("in " + hours, hours * HOUR);
        expectOnly(jobs(hoursAhead(101, 103)), "in 102");
        manage(AMQ_SCHEDULER_ACTION_REMOVEALL, null, hoursAhead(101, 103));
        expectOnly(jobs(), "in 100", "in 104");
    }

    @Case void schedule_onlyOnceCommitted() throws Exception {
        Session session = session(TRANSACTED);
        MessageProducer producer = session.createProducer(queue("q"));
        producer.send(message("dropped", AMQ_SCHEDULED_DELAY, 100L));
        session.rollback();
        producer.send(message("kept", AMQ_SCHEDULED_DELAY, 100L));
        session.commit();
        expectQueue(queue("q"), "kept");
    }

    // ---- Advisories ----

    @Case void advisory_destinationSourceFollowsTopicsAndTemporaries() throws Exception {
        consumer(topic("t"));
        DestinationSource source = connect().getDestinationSource();
        eventually("topic listed", true, () -> source.getTopics().contains(topic("t")));
        Session owner = session(AUTO);
        TemporaryQueue temp = owner.createTemporaryQueue();
        eventually("temporary queue listed", true, () -> source.getTemporaryQueues().contains(temp));
        disconnect(owner);
        eventually("temporary queue listed", false, () -> source.getTemporaryQueues().contains(temp));
    }

    @Case void advisory_eventSourcesCountThoseThereAlready() throws Exception {
        Session session = session(AUTO);
        session.createConsumer(queue("q"));
        session.createProducer(queue("q"));
        BlockingQueue<Integer> consumers = new LinkedBlockingQueue<>();
        BlockingQueue<Integer> producers = new LinkedBlockingQueue<>();
        ConsumerEventSource consumerSource = new ConsumerEventSource(connect(), queue("q"));
        consumerSource.setConsumerListener(event -> consumers.add(event.getConsumerCount()));
        consumerSource.start();
        ProducerEventSource producerSource = new ProducerEventSource(connect(), queue("q"));
        producerSource.setProducerListener(event -> producers.add(event.getProducerCount()));
        producerSource.start();
        check("consumers", 1, await(consumers));
        check("producers", 1, await(producers));
        session.close();
        check("consumers", 0, await(consumers));
        check("producers", 0, await(producers));
    }

    @Case void advisory_connectionHidesThePassword() throws Exception {
        MessageConsumer advisories = consumer(AdvisorySupport.getConnectionAdvisoryTopic());
        connect("jms.clientID=" + name("client"), "jms.userName=ann", "jms.password=secret");
        ConnectionInfo info = awaitAdvisory(advisories, ConnectionInfo.class, i -> name("client").equals(i.getClientId()));
        check("password shown", false, "secret".equals(info.getPassword()));
    }

    // ---- XA ----

    @Case void xa_emptyBranchIsReadOnly() throws Exception {
        XASession session = xaSession();
        inBranch(session, xid("b"), () -> {});
        check("vote", XAResource.XA_RDONLY, session.getXAResource().prepare(xid("b")));
        check("in doubt", List.of(), inDoubt(session.getXAResource()));
    }

    @Case void xa_twoPhaseCommitNeedsAPrepare() throws Exception {
        XASession session = xaSession();
        inBranch(session, xid("b"), () -> send(session, queue("q"), "m"));
        XAException e = expectThrows("commit", XAException.class, () -> session.getXAResource().commit(xid("b"), false));
        check("error code", XAException.XAER_PROTO, e.errorCode);
        expectQueue(queue("q"));
    }

    @Case void xa_secondConnectionJoinsTheBranch() throws Exception {
        XASession first = xaSession();
        XASession second = xaSession();
        check("same resource manager", true, first.getXAResource().isSameRM(second.getXAResource()));
        inBranch(first, xid("b"), () -> send(first, queue("q"), "a"));
        second.getXAResource().start(xid("b"), XAResource.TMJOIN);
        send(second, queue("q"), "b");
        second.getXAResource().end(xid("b"), XAResource.TMSUCCESS);
        first.getXAResource().prepare(xid("b"));
        first.getXAResource().commit(xid("b"), false);
        expectQueue(queue("q"), "a", "b");
    }

    /** A pool gives one connection to many transactions at once. */
    @Case void xa_branchesShareAConnection() throws Exception {
        XAConnection shared = (XAConnection) connectionOf(xaSession());
        List<FutureTask<Void>> branches = new ArrayList<>();
        for (String text : numbers(20)) {
            XASession session = shared.createXASession();
            branches.add(new FutureTask<>(() -> {
                inBranch(session, xid(text), () -> send(session, queue("q"), text));
                check("vote", XAResource.XA_OK, session.getXAResource().prepare(xid(text)));
                session.getXAResource().commit(xid(text), false);
                return null;
            }));
        }
        branches.forEach(JmsHarness::background);
        for (FutureTask<Void> branch : branches) branch.get();
        expectAnyOrder(consumer(queue("q")), numbers(20));
    }

    @Case void xa_preparedReceiveStaysHiddenUntilRolledBack() throws Exception {
        send(queue("q"), "job");
        XASession session = xaSession();
        inBranch(session, xid("b"), () -> expect(session.createConsumer(queue("q")), "job"));
        session.getXAResource().prepare(xid("b"));
        disconnect(session);
        MessageConsumer next = consumer(queue("q"));
        expectNothing(next);
        xaSession().getXAResource().rollback(xid("b"));
        expectOnly(next, "job");
    }

    // ---- The failover: transport ----

    @Case void failover_pullIsReplayed() throws Exception {
        Relay relay = new Relay();
        Session session = session(connectTo(relay.failoverUrl("jms.prefetchPolicy.all=0")), AUTO);
        MessageConsumer consumer = session.createConsumer(queue("q"));
        FutureTask<Message> received = new FutureTask<>(consumer::receive);
        background(received);
        Thread.sleep(QUIET_MS);
        relay.cut();
        roundTrip(session);
        send(queue("q"), "m");
        check("received", "m", text(received.get()));
    }

    @Case void failover_temporaryQueueComesBack() throws Exception {
        Relay relay = new Relay();
        Session session = session(connectTo(relay.failoverUrl()), AUTO);
        TemporaryQueue temp = session.createTemporaryQueue();
        MessageConsumer consumer = session.createConsumer(temp);
        relay.abandon();
        roundTrip(session);
        send(session(AUTO, "jms.watchTopicAdvisories=false"), temp, "m");
        expectOnly(consumer, "m");
    }

    @Case void failover_commitInDoubtHappensOnce() throws Exception {
        MessageConsumer consumer = consumer(queue("q"));
        Relay relay = new Relay();
        Session session = session(connectTo(relay.failoverUrl()), TRANSACTED);
        List<JMSException> errors = new CopyOnWriteArrayList<>();
        connectionOf(session).setExceptionListener(errors::add);
        send(session, queue("q"), "a", "b");
        expectThrows("commit", TransactionRolledBackException.class,
                () -> relay.loseAnswer(session::commit, () -> expect(consumer, "a", "b")));
        send(session, queue("q"), "next");
        session.commit();
        expectOnly(consumer, "next");
        check("reported to the listener", List.of(), errors);
    }

    // ---- Between STOMP and JMS ----

    @Case void stomp_correlationIdKeepsCharactersOfFourBytes() throws Exception {
        new Stomp().send("/queue/" + name("q"), "m", "correlation-id:\ud83d\ude00");
        check("JMSCorrelationID", "\ud83d\ude00", take(consumer(queue("q"))).getJMSCorrelationID());
    }

    @Case void stomp_readsCompressedBytesAndTypedProperties() throws Exception {
        Session session = session(AUTO, "jms.useCompression=true");
        BytesMessage sent = session.createBytesMessage();
        sent.writeBytes(noise(3000));
        sent.setDoubleProperty("large", 1e10);
        sent.setFloatProperty("small", 0.1f);
        session.createProducer(queue("q")).send(sent);
        Stomp stomp = new Stomp();
        stomp.subscribe("/queue/" + name("q"));
        Stomp.Frame frame = stomp.take();
        check("body", noise(3000), frame.body());
        check("double", "1.0E10", frame.header("large"));
        check("float", "0.1", frame.header("small"));
    }

    @Case void stomp_transformationOfMapsAsJson() throws Exception {
        MapMessage sent = sender().createMapMessage();
        sent.setString("city", "Oslo");
        sent.setInt("n", 3);
        send(queue("out"), sent);
        Stomp stomp = new Stomp();
        stomp.subscribe("/queue/" + name("out"), "transformation:jms-map-json");
        stomp.send("/queue/" + name("in"), stomp.take().text(), "transformation:jms-map-json");
        MapMessage back = take(consumer(queue("in")), MapMessage.class);
        check("string", "Oslo", back.getObject("city"));
        check("int", 3, back.getObject("n"));
    }

    @Case void stomp_readsAnAdvisoryAboutAJavaConsumer() throws Exception {
        Stomp stomp = new Stomp();
        stomp.subscribe("/topic/" + AdvisorySupport.getConsumerAdvisoryTopic(queue("q")).getPhysicalName());
        session(AUTO).createConsumer(queue("q"), "n = 1");
        Stomp.Frame advisory = stomp.take();
        check("consumerCount", "1", advisory.header("consumerCount"));
        checkContains("body", "ConsumerInfo", advisory.text());
        checkContains("body", "n = 1", advisory.text());
    }
}
