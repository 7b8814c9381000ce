import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.LongAdder;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;

/**
 * Drives one queue as fast as the stock client can, with a connection for each producer and consumer.
 *
 * <p>Arguments: URL, producers, consumers, body size, messages per transaction or 0, persistent,
 * milliseconds of warm-up, milliseconds to measure, the broker's process id. Prints messages consumed
 * per second, the 99th percentile from send to delivery in nanoseconds, and the microseconds of
 * processor time that this client and the broker used for each message.
 */
public final class Load {
    /** Latencies are counted in buckets, this many to each doubling. */
    private static final int STEPS = 16;
    /** One message in this many has its latency counted, to keep the cost away from the rate. */
    private static final int SAMPLING = 8;

    private final ConnectionFactory factory;
    private final List<Connection> connections = new ArrayList<>();
    private final ActiveMQQueue queue = new ActiveMQQueue("load." + UUID.randomUUID());
    private final int transaction;
    private final LongAdder consumed = new LongAdder();
    private volatile boolean producing = true;
    private volatile AtomicLongArray latencies = new AtomicLongArray(64 * STEPS);

    private Load(String url, int transaction) {
        this.factory = new ActiveMQConnectionFactory(url);
        this.transaction = transaction;
    }

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((_, e) -> fail(e));
        Load load = new Load(args[0], Integer.parseInt(args[4]));
        for (int i = Integer.parseInt(args[2]); i > 0; i--) load.consume(load.session());
        Thread[] producers = new Thread[Integer.parseInt(args[1])];
        for (int i = 0; i < producers.length; i++) {
            Session session = load.session();
            producers[i] = new Thread(() -> load.produce(session, Integer.parseInt(args[3]), Boolean.parseBoolean(args[5])));
        }
        for (Thread producer : producers) producer.start();
        Thread.sleep(Long.parseLong(args[6]));
        load.measure(Long.parseLong(args[7]), ProcessHandle.of(Long.parseLong(args[8])).orElseThrow());
        load.producing = false;
        for (Thread producer : producers) producer.join();
        load.cleanUp();
        Runtime.getRuntime().halt(0);
    }

    /** A backlog left behind would burden the broker in the next run. */
    private void cleanUp() throws JMSException {
        for (Connection connection : connections) connection.stop();
        for (Connection connection : connections) connection.close();
        ((ActiveMQConnection) factory.createConnection()).destroyDestination(queue);
    }

    private static void fail(Throwable e) {
        e.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    private Session session() throws JMSException {
        Connection connection = factory.createConnection();
        connections.add(connection);
        connection.setExceptionListener(Load::fail);
        connection.start();
        return connection.createSession(transaction > 0, transaction > 0 ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
    }

    private void produce(Session session, int size, boolean persistent) {
        byte[] padding = new byte[size - Long.BYTES];
        try {
            MessageProducer producer = session.createProducer(queue);
            producer.setDeliveryMode(persistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
            for (long sent = 1; producing; sent++) {
                BytesMessage message = session.createBytesMessage();
                message.writeLong(System.nanoTime());
                message.writeBytes(padding);
                producer.send(message);
                if (transaction > 0 && sent % transaction == 0) session.commit();
            }
        } catch (JMSException e) {
            fail(e);
        }
    }

    private void consume(Session session) throws JMSException {
        session.createConsumer(queue).setMessageListener(new MessageListener() {
            private long received;

            @Override public void onMessage(Message message) {
                try {
                    if (++received % SAMPLING == 0) record(System.nanoTime() - ((BytesMessage) message).readLong());
                    if (transaction == 0) {
                        consumed.increment();
                    } else if (received % transaction == 0) {
                        session.commit();
                        consumed.add(transaction);
                    }
                } catch (JMSException e) {
                    fail(e);
                }
            }
        });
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
