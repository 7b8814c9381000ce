import java.net.URI;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.LongAdder;
import javax.jms.*;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.XATransactionId;

/**
 * Drives one queue as fast as the stock client can, with a connection for each producer and consumer.
 *
 * <p>Its settings are system properties, named as the fields of Load in load.go. It prints messages
 * consumed per second, the 99th percentile from send to delivery in nanoseconds, and the microseconds
 * of processor time that this client and the broker used for each message.
 */
public final class Load {
    private static final String URL = "tcp://" + System.getProperty("OpenWire") + System.getProperty("URLOptions");
    private static final int SIZE = Integer.getInteger("Size");
    private static final int TRANSACTION = Integer.getInteger("Transaction");
    private static final boolean XA = Boolean.getBoolean("XA");
    private static final boolean PERSISTENT = Boolean.getBoolean("Persistent");
    private static final int PATIENCE_MS = 60_000;
    /** Latencies are counted in buckets, this many to each doubling. */
    private static final int STEPS = 16;
    /** One message in this many has its latency recorded, which keeps the clock out of the result. */
    private static final int SAMPLING = 8;

    private final List<ActiveMQConnection> connections = new CopyOnWriteArrayList<>();
    private final ActiveMQQueue queue = new ActiveMQQueue("load." + UUID.randomUUID());
    private final LongAdder consumed = new LongAdder();
    private volatile AtomicLongArray latencies = new AtomicLongArray(64 * STEPS);

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((_, e) -> fail(e));
        new Load().run();
        Runtime.getRuntime().halt(0);
    }

    private static void fail(Throwable e) {
        e.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    private void run() throws Exception {
        Crew consumers = new Crew();
        for (int i = Integer.getInteger("Consumers"); i > 0; i--) {
            if (Boolean.getBoolean("ToSTOMP")) consumers.add(() -> consumeStomp(consumers));
            else if (XA || Boolean.getBoolean("Receive")) consumers.add(() -> receive(consumers));
            else listen();
        }
        Crew producers = new Crew();
        for (int i = Integer.getInteger("Producers"); i > 0; i--) {
            producers.add(() -> Boolean.getBoolean("FromSTOMP") ? produceStomp(producers) : produce(producers));
        }
        for (int waited = 0; consumed.sum() == 0; waited += 10) {
            if (waited > PATIENCE_MS) throw new AssertionError("no message came");
            Thread.sleep(10);
        }
        Thread.sleep(Long.getLong("WarmUp") / 1_000_000);
        measure(Long.getLong("Measure") / 1_000_000, ProcessHandle.of(Long.getLong("BrokerPID")).orElseThrow());

        // A backlog left behind would burden the broker in the next run.
        consumers.stop();
        producers.stop();
        for (Connection connection : connections) connection.stop();
        for (Connection connection : connections) connection.close();
        destroyQueue(connect());
    }

    /** ActiveMQ confirms a STOMP DISCONNECT before it has removed the consumer, which is then in the way. */
    private void destroyQueue(ActiveMQConnection connection) throws Exception {
        for (int attempt = 0; ; attempt++) {
            try {
                connection.destroyDestination(queue);
                return;
            } catch (JMSException e) {
                if (attempt == 50) throw e;
                Thread.sleep(100);
            }
        }
    }

    /** Threads that work until they are stopped. */
    private static final class Crew {
        private final List<Thread> threads = new CopyOnWriteArrayList<>();
        private volatile boolean working = true;

        void add(Callable<Void> work) {
            threads.add(Thread.ofPlatform().start(() -> {
                try {
                    work.call();
                } catch (Exception e) {
                    fail(e);
                }
            }));
        }

        void stop() throws InterruptedException {
            working = false;
            for (Thread thread : threads) thread.join();
        }
    }

    private ActiveMQConnection connect() throws JMSException {
        var connection = (ActiveMQConnection) (XA ? new ActiveMQXAConnectionFactory(URL) : new ActiveMQConnectionFactory(URL)).createConnection();
        connections.add(connection);
        connection.setExceptionListener(Load::fail);
        connection.start();
        return connection;
    }

    /** A session that groups its messages into transactions, if the load has them. */
    private final class Worker {
        private final Session session = connect().createSession(TRANSACTION > 0, TRANSACTION > 0 ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
        private final byte[] name = UUID.randomUUID().toString().getBytes();
        private XATransactionId branch;
        private long count;

        Worker() throws JMSException {}

        void beforeMessage() throws XAException {
            if (!XA || count % TRANSACTION != 0) return;
            branch = new XATransactionId();
            branch.setGlobalTransactionId(name);
            branch.setBranchQualifier(ByteBuffer.allocate(Long.BYTES).putLong(count).array());
            ((XASession) session).getXAResource().start(branch, XAResource.TMNOFLAGS);
        }

        /** Returns how many messages have now taken effect. */
        int afterMessage() throws JMSException, XAException {
            count++;
            if (TRANSACTION == 0) return 1;
            if (count % TRANSACTION != 0) return 0;
            if (XA) {
                XAResource resource = ((XASession) session).getXAResource();
                resource.end(branch, XAResource.TMSUCCESS);
                resource.prepare(branch);
                resource.commit(branch, false);
            } else {
                session.commit();
            }
            return TRANSACTION;
        }

        void consume(Message message) throws JMSException, XAException {
            if (count % SAMPLING == 0) record(System.nanoTime() - ((BytesMessage) message).readLong());
            consumed.add(afterMessage());
        }
    }

    private static byte[] stampedBody() {
        return ByteBuffer.allocate(SIZE).putLong(System.nanoTime()).array();
    }

    private Void produce(Crew crew) throws Exception {
        Worker worker = new Worker();
        MessageProducer producer = worker.session.createProducer(queue);
        producer.setDeliveryMode(PERSISTENT ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
        while (crew.working) {
            worker.beforeMessage();
            BytesMessage message = worker.session.createBytesMessage();
            message.writeBytes(stampedBody());
            producer.send(message);
            worker.afterMessage();
        }
        return null;
    }

    private void listen() throws JMSException {
        Worker worker = new Worker();
        worker.session.createConsumer(queue).setMessageListener(message -> {
            try {
                worker.consume(message);
            } catch (JMSException | XAException e) {
                fail(e);
            }
        });
    }

    private Void receive(Crew crew) throws Exception {
        Worker worker = new Worker();
        MessageConsumer consumer = worker.session.createConsumer(queue);
        while (crew.working) {
            worker.beforeMessage();
            worker.consume(Objects.requireNonNull(consumer.receive(PATIENCE_MS), "no message came"));
        }
        return null;
    }

    private static StompClient stomp() throws Exception {
        return new StompClient(URI.create("tcp://" + System.getProperty("STOMP")), PATIENCE_MS);
    }

    private Void produceStomp(Crew crew) throws Exception {
        StompClient client = stomp();
        while (crew.working) client.send("/queue/" + queue.getQueueName(), stampedBody(), "persistent:" + PERSISTENT);
        return null;
    }

    private Void consumeStomp(Crew crew) throws Exception {
        StompClient client = stomp();
        client.subscribe("/queue/" + queue.getQueueName(), "ack:client-individual", "activemq.prefetchSize:1000");
        for (long count = 0; crew.working; count++) {
            StompClient.Frame message = client.take();
            if (count % SAMPLING == 0) record(System.nanoTime() - ByteBuffer.wrap(message.body()).getLong());
            client.acknowledge(message);
            consumed.increment();
        }
        client.command("DISCONNECT");
        return null;
    }

    private void record(long nanoseconds) {
        latencies.incrementAndGet((int) (STEPS * Math.log(Math.max(1, nanoseconds)) / Math.log(2)));
    }

    private void measure(long milliseconds, ProcessHandle broker) throws InterruptedException {
        latencies = new AtomicLongArray(latencies.length());
        Reading before = read(broker);
        Thread.sleep(milliseconds);
        Reading after = read(broker);
        double count = after.consumed - before.consumed;
        System.out.printf(Locale.ROOT, "%.1f %d %.3f %.3f%n", count * 1e9 / (after.time - before.time), percentile99(),
                (after.client - before.client) / count / 1e3, (after.broker - before.broker) / count / 1e3);
    }

    /** Messages, and nanoseconds of the clock and of each side's processor time. */
    private record Reading(long consumed, long time, long client, long broker) {}

    private Reading read(ProcessHandle broker) {
        return new Reading(consumed.sum(), System.nanoTime(), cpuTime(ProcessHandle.current()), cpuTime(broker));
    }

    private static long cpuTime(ProcessHandle process) {
        return process.info().totalCpuDuration().orElseThrow().toNanos();
    }

    private long percentile99() {
        long total = 0;
        for (int i = 0; i < latencies.length(); i++) total += latencies.get(i);
        int bucket = 0;
        for (long seen = 0; seen < total * 0.99; bucket++) seen += latencies.get(bucket);
        return (long) Math.pow(2, (double) bucket / STEPS);
    }
}
