import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.jms.Queue;
import javax.transaction.xa.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.XATransactionId;

/**
 * Kills the master in the middle of all kinds of work, and checks what the next one holds. It uses
 * only what every client since 5.8 has. Arguments: a failover URL, the master's process id.
 */
public final class Crash {
    private static final int PRODUCERS = 8;
    private static final int MESSAGES = 300;
    private static final int BATCH = 10;
    private static final long WAIT_MS = 45_000;

    private final ConnectionFactory factory;
    private final String url;
    /** Each worker counts this down once it is a third of the way. */
    private final CountDownLatch underWay = new CountDownLatch(PRODUCERS + 2);
    private final CountDownLatch killed = new CountDownLatch(1);

    private Crash(ConnectionFactory factory, String url) {
        this.factory = factory;
        this.url = url;
    }

    public static void main(String[] args) {
        run(new ActiveMQConnectionFactory(args[0]), args);
    }

    static void run(ConnectionFactory factory, String[] args) {
        try {
            new Crash(factory, args[0]).survive(ProcessHandle.of(Long.parseLong(args[1])).orElseThrow());
        } catch (Exception | AssertionError e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        Runtime.getRuntime().halt(0);
    }

    private void survive(ProcessHandle master) throws Exception {
        XASession carriedOver = prepare("kept");
        disconnect(prepare("recovered"));
        Session resending = sendAndTakeHalf();
        Session listening = session(false);
        MessageConsumer early = listening.createConsumer(listening.createQueue("after"));
        Queue replies = listening.createTemporaryQueue();
        MessageConsumer requester = listening.createConsumer(replies);
        MessageConsumer subscriber = subscribeAndPublish();

        ExecutorService threads = Executors.newCachedThreadPool();
        List<Future<?>> senders = new ArrayList<>();
        for (int i = 0; i < PRODUCERS; i++) {
            String name = "producer" + i;
            senders.add(threads.submit(() -> produce(name)));
        }
        Future<Set<Integer>> committed = threads.submit(this::produceInBatches);
        Future<?> moved = threads.submit(this::move);
        check("all under way", true, underWay.await(WAIT_MS, TimeUnit.MILLISECONDS));
        master.destroyForcibly();
        killed.countDown();

        for (Future<?> sender : senders) sender.get();
        Map<String, List<String>> byProducer = group(drain("plain"));
        check("producers", PRODUCERS, byProducer.size());
        byProducer.forEach((name, got) -> check(name, texts(name, MESSAGES), got));

        Set<Integer> confirmed = committed.get();
        Map<String, List<String>> byBatch = group(drain("batches"));
        byBatch.forEach((name, got) -> check("batch " + name, texts(name, BATCH), got));
        confirmed.forEach(batch -> check("batch " + batch + " is there", true, byBatch.containsKey(batch.toString())));

        moved.get();
        check("moved", new TreeSet<>(texts("job", MESSAGES)).stream().toList(), drain("moved").stream().sorted().toList());
        check("left to move", List.of(), drain("jobs"));

        resending.createProducer(resending.createQueue("resent")).send(resending.createTextMessage("later"));
        List<String> left = new ArrayList<>(texts("resent", 2 * BATCH).subList(BATCH, 2 * BATCH));
        left.add("later");
        check("sent twice", left, drain("resent"));

        send("after", List.of("hello"));
        check("a consumer from before the crash", "hello", text(early.receive(WAIT_MS)));
        Session replying = session(false);
        replying.createProducer(null).send(replies, replying.createTextMessage("reply"));
        check("a temporary queue from before the crash", "reply", text(requester.receive(WAIT_MS)));
        replying.createProducer(replying.createTopic("news")).send(replying.createTextMessage("later"));
        for (String text : texts("news", BATCH)) check("durable subscription", text, text(subscriber.receive(WAIT_MS)));
        check("durable subscription", "later", text(subscriber.receive(WAIT_MS)));
        finishBranches(carriedOver);
    }

    /**
     * Whether the kill falls between a store and its answer is chance. With trackMessages the client
     * is sure to send messages again, those that have been consumed too.
     */
    private Session sendAndTakeHalf() throws JMSException {
        Connection connection = new ActiveMQConnectionFactory(url + "&trackMessages=true").createConnection();
        Session sending = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = sending.createProducer(sending.createQueue("resent"));
        for (String text : texts("resent", 2 * BATCH)) producer.send(sending.createTextMessage(text));
        Session taking = session(true);
        MessageConsumer consumer = taking.createConsumer(taking.createQueue("resent"));
        for (String text : texts("resent", BATCH)) check("taken", text, text(consumer.receive(WAIT_MS)));
        taking.commit();
        consumer.close();
        return sending;
    }

    /** Returns a durable subscriber with a backlog that it has not touched. */
    private MessageConsumer subscribeAndPublish() throws JMSException {
        Connection connection = new ActiveMQConnectionFactory(url).createConnection();
        connection.setClientID("reader");
        connection.start();
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageConsumer subscriber = session.createDurableSubscriber(session.createTopic("news"), "all");
        MessageProducer producer = session.createProducer(session.createTopic("news"));
        for (String text : texts("news", BATCH)) producer.send(session.createTextMessage(text));
        return subscriber;
    }

    /** Reports progress, and keeps the last third of the work for after the crash. */
    private void pace(int done, int total) throws InterruptedException {
        if (done == total / 3) underWay.countDown();
        if (done == total * 2 / 3) killed.await();
    }

    private Void produce(String name) throws Exception {
        Session session = session(false);
        MessageProducer producer = session.createProducer(session.createQueue("plain"));
        for (int i = 0; i < MESSAGES; i++) {
            producer.send(session.createTextMessage(name + " " + i));
            pace(i, MESSAGES);
        }
        return null;
    }

    private Set<Integer> produceInBatches() throws Exception {
        Session session = session(true);
        MessageProducer producer = session.createProducer(session.createQueue("batches"));
        Set<Integer> committed = new TreeSet<>();
        for (int batch = 0; batch < MESSAGES; batch++) {
            for (String text : texts(String.valueOf(batch), BATCH)) producer.send(session.createTextMessage(text));
            if (commit(session)) committed.add(batch);
            pace(batch, MESSAGES);
        }
        check("at most one batch in doubt", true, committed.size() >= MESSAGES - 1);
        return committed;
    }

    /** Moves each job to another queue in a transaction of its own. */
    private Void move() throws Exception {
        send("jobs", texts("job", MESSAGES));
        Session session = session(true);
        MessageConsumer consumer = session.createConsumer(session.createQueue("jobs"));
        MessageProducer producer = session.createProducer(session.createQueue("moved"));
        String last = "job " + (MESSAGES - 1);
        for (int round = 0; ; round++) {
            String job = text(consumer.receive(WAIT_MS));
            producer.send(session.createTextMessage(Objects.requireNonNull(job, "a job is missing")));
            if (commit(session) && job.equals(last)) break;
            pace(round, MESSAGES);
        }
        consumer.close();
        return null;
    }

    private static boolean commit(Session session) throws JMSException {
        try {
            session.commit();
            return true;
        } catch (TransactionRolledBackException _) {
            return false;
        }
    }

    private XASession xaSession() throws JMSException {
        XAConnection connection = new ActiveMQXAConnectionFactory(url).createXAConnection();
        connection.start();
        return connection.createXASession();
    }

    private static void disconnect(XASession session) throws JMSException {
        ((ActiveMQSession) session).getConnection().close();
    }

    private static Xid xid(String name) {
        XATransactionId xid = new XATransactionId();
        xid.setGlobalTransactionId(name.getBytes());
        xid.setBranchQualifier(new byte[] {1});
        return xid;
    }

    /** Prepares a branch that takes a request and sends two results. */
    private XASession prepare(String name) throws Exception {
        send("requests." + name, List.of("request"));
        XASession session = xaSession();
        session.getXAResource().start(xid(name), XAResource.TMNOFLAGS);
        check("request", "request", text(session.createConsumer(new ActiveMQQueue("requests." + name)).receive(WAIT_MS)));
        MessageProducer producer = session.createProducer(new ActiveMQQueue("results"));
        for (String text : texts(name, 2)) producer.send(session.createTextMessage(text));
        session.getXAResource().end(xid(name), XAResource.TMSUCCESS);
        check("vote", XAResource.XA_OK, session.getXAResource().prepare(xid(name)));
        return session;
    }

    /** Commits one branch on the connection that prepared it, and one as a restarted coordinator does. */
    private void finishBranches(XASession carriedOver) throws Exception {
        check("results before the commits", List.of(), drain("results"));
        carriedOver.getXAResource().commit(xid("kept"), false);
        disconnect(carriedOver);
        XAResource recovery = xaSession().getXAResource();
        check("in doubt", List.of(xid("recovered")), List.of(recovery.recover(XAResource.TMSTARTRSCAN)));
        recovery.commit(xid("recovered"), false);
        check("results", Map.of("kept", texts("kept", 2), "recovered", texts("recovered", 2)), group(drain("results")));
        check("requests left", List.of(), drain("requests.kept"));
        check("requests left", List.of(), drain("requests.recovered"));
    }

    private Session session(boolean transacted) throws JMSException {
        Connection connection = factory.createConnection();
        connection.start();
        return connection.createSession(transacted, transacted ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
    }

    private void send(String queue, List<String> texts) throws JMSException {
        Session session = session(false);
        MessageProducer producer = session.createProducer(session.createQueue(queue));
        for (String text : texts) producer.send(session.createTextMessage(text));
    }

    /**
     * Takes all that a queue holds, up to an end mark sent now. The client's own filter of
     * duplicates is off, since it would hide the broker's.
     */
    private List<String> drain(String name) throws JMSException {
        send(name, List.of("end"));
        ActiveMQConnectionFactory unfiltered = new ActiveMQConnectionFactory(url);
        unfiltered.setCheckForDuplicates(false);
        Connection connection = unfiltered.createConnection();
        connection.start();
        Queue queue = new ActiveMQQueue(name);
        MessageConsumer consumer = connection.createSession(false, Session.AUTO_ACKNOWLEDGE).createConsumer(queue);
        List<String> texts = new ArrayList<>();
        for (String text; !(text = Objects.requireNonNull(text(consumer.receive(WAIT_MS)), name)).equals("end"); ) texts.add(text);
        connection.close();
        return texts;
    }

    private static String text(Message message) throws JMSException {
        return message == null ? null : ((TextMessage) message).getText();
    }

    private static List<String> texts(String name, int count) {
        List<String> texts = new ArrayList<>();
        for (int i = 0; i < count; i++) texts.add(name + " " + i);
        return texts;
    }

    private static Map<String, List<String>> group(List<String> texts) {
        Map<String, List<String>> groups = new TreeMap<>();
        for (String text : texts) groups.computeIfAbsent(text.split(" ")[0], _ -> new ArrayList<>()).add(text);
        return groups;
    }

    private static void check(String what, Object expected, Object got) {
        if (!expected.equals(got)) throw new AssertionError(what + ": expected " + expected + ", got " + got);
    }
}
