import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.List;
import javax.jms.*;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;

/** Cases in which Baton does better than ActiveMQ 5.17.2. */
public class BatonCases extends JmsHarness {
    private static final String WIDE = "\u00e9 \u20ac \ud83d\ude00";

    @Case void stomp_charactersOfFourBytesCrossBothWays() throws Exception {
        Stomp stomp = new Stomp();
        stomp.send("/queue/" + name("in"), WIDE, "mood:" + WIDE);
        check("property", WIDE, expect(consumer(queue("in")), WIDE).getStringProperty("mood"));

        send(queue("out"), message(WIDE, "mood", WIDE));
        stomp.subscribe("/queue/" + name("out"));
        Stomp.Frame frame = stomp.take();
        check("body", WIDE, frame.text());
        check("header", WIDE, frame.header("mood"));
    }

    @Case void stomp_textThatIsNotUtf8SuitsBothProtocols() throws Exception {
        byte[] latin = "caf\u00e9!".getBytes(ISO_8859_1);
        MessageConsumer consumer = consumer(topic("t"));
        Stomp stomp = new Stomp();
        stomp.subscribe("/topic/" + name("t"));
        stomp.send("/topic/" + name("t"), latin, "amq-msg-type:text");
        expect(consumer, "caf\ufffd!");
        check("STOMP body", latin, stomp.take().body());
    }

    /** The client replays the whole branch, which the broker has prepared, and then committed, already. */
    @Case void failover_preparedBranchIsReplayed() throws Exception {
        send(queue("in"), "job");
        Relay relay = new Relay();
        XASession session = xaSession(relay.failoverUrl());
        XAResource resource = session.getXAResource();
        inBranch(session, xid("b"), () -> {
            expect(session.createConsumer(queue("in")), "job");
            send(session, queue("out"), numbers(1500));
        });
        XAResource watcher = xaSession().getXAResource();
        relay.loseAnswer(() -> check("vote", XAResource.XA_OK, resource.prepare(xid("b"))),
                () -> eventually("in doubt", List.of("b"), () -> inDoubt(watcher)));
        MessageConsumer results = session(AUTO, "jms.checkForDuplicates=false").createConsumer(queue("out"));
        relay.loseAnswer(() -> resource.commit(xid("b"), false), () -> expect(results, numbers(1500)));
        expectNothing(results);
        disconnect(session);
        expectQueue(queue("in"));
        check("in doubt", List.of(), inDoubt(watcher));
    }

    /** The client replays the result but not the acknowledgement, and does not know. */
    @Case void failover_branchThatLostItsAcknowledgementRollsBack() throws Exception {
        for (String kind : List.of("moves", "takes")) {
            for (boolean onePhase : new boolean[] {false, true}) {
                String name = kind + onePhase;
                send(queue(name), "job");
                Relay relay = new Relay();
                XASession session = xaSession(relay.failoverUrl());
                XAResource resource = session.getXAResource();
                inBranch(session, xid(name), () -> {
                    expect(session.createConsumer(queue(name)), "job");
                    if (kind.equals("moves")) send(session, queue("out"), "result");
                });
                relay.cut();
                XAException e = expectThrows(name, XAException.class, () -> {
                    // A one-phase commit that is under way when the socket breaks never arrives.
                    resource.recover(XAResource.TMSTARTRSCAN);
                    if (onePhase) resource.commit(xid(name), true);
                    else resource.prepare(xid(name));
                });
                check("error code", XAException.XA_RBROLLBACK, e.errorCode);
                disconnect(session);
                expectQueue(queue(name), "job");
            }
        }
        expectQueue(queue("out"));
    }

    @Case void failover_branchThatOnlySendsGoesAhead() throws Exception {
        Relay relay = new Relay();
        XASession session = xaSession(relay.failoverUrl());
        session.createConsumer(queue("idle"));
        MessageProducer producer = session.createProducer(queue("q"));
        for (String name : List.of("replayed", "new")) {
            inBranch(session, xid(name), () -> producer.send(message(name)));
            if (name.equals("replayed")) relay.cut();
            check("vote", XAResource.XA_OK, session.getXAResource().prepare(xid(name)));
            session.getXAResource().commit(xid(name), false);
        }
        expectQueue(queue("q"), "replayed", "new");
    }

    @Case void xa_preparedBranchRefusesMoreWork() throws Exception {
        XASession session = xaSession();
        inBranch(session, xid("b"), () -> send(session, queue("q"), "in time"));
        session.getXAResource().prepare(xid("b"));
        XAException e = expectThrows("end", XAException.class, () -> inBranch(session, xid("b"), () -> send(session, queue("q"), "late")));
        check("error code", XAException.XAER_PROTO, e.errorCode);
        xaSession().getXAResource().commit(xid("b"), false);
        expectQueue(queue("q"), "in time");
    }

    @Case void redelivery_countsWhatPrecedesAnIndividualAcknowledgement() throws Exception {
        send(queue("q"), "seen", "acknowledged", "prefetched");
        Session session = session(INDIVIDUAL);
        expect(session.createConsumer(queue("q")), "seen", "acknowledged").acknowledge();
        disconnect(session);
        MessageConsumer next = consumer(queue("q"));
        checkDeliveryCount(2, expect(next, "seen"));
        checkDeliveryCount(1, expect(next, "prefetched"));
    }

    @Case void send_failureStillReplenishesTheWindow() throws Exception {
        TemporaryQueue gone = session(AUTO).createTemporaryQueue();
        gone.delete();
        Session session = session(AUTO, "jms.watchTopicAdvisories=false", "jms.useAsyncSend=true", "jms.producerWindowSize=2048");
        MessageProducer producer = session.createProducer(null);
        for (String text : numbers(10)) producer.send(gone, session.createTextMessage(text));
        producer.send(queue("q"), session.createTextMessage("m"));
        expectQueue(queue("q"), "m");
    }
}
