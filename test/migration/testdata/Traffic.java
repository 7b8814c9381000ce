import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/**
 * Sends and receives numbered messages through one failover URL until its input ends, then drains.
 * It prints each event as: stream, what happened, number. It names no JMS type, so it runs with the
 * clients of ActiveMQ 5 and 6.
 */
public final class Traffic {
    private static final int TRANSACTED = 0;
    private static final int AUTO_ACKNOWLEDGE = 1;
    private static final int BACKLOG = 40;
    private static final int LAST = -1;
    private static final String PADDING = "x".repeat(700);
    private static volatile boolean draining;

    private final String name;
    private final ActiveMQDestination destination;
    private final int transactionSize;
    private final AtomicInteger waiting = new AtomicInteger();

    private Traffic(String name, ActiveMQDestination destination, int transactionSize) {
        this.name = name;
        this.destination = destination;
        this.transactionSize = transactionSize;
    }

    public static void main(String[] args) throws Exception {
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(args[0]);
        factory.setWatchTopicAdvisories(false);
        factory.getPrefetchPolicy().setAll(5);
        factory.getRedeliveryPolicy().setMaximumRedeliveries(-1);
        factory.getRedeliveryPolicy().setInitialRedeliveryDelay(0);
        List<Thread> threads = new ArrayList<>();
        for (Traffic stream : List.of(
            new Traffic("java", new ActiveMQQueue("java"), 0),
            new Traffic("java-transacted", new ActiveMQQueue("java-transacted"), 3),
            new Traffic("java-durable", new ActiveMQTopic("java-durable"), 0))) {
            ActiveMQSession receiving = stream.session(factory, "receiver", TRANSACTED);
            Callable<Integer> next = stream.subscribe(receiving);
            ActiveMQSession sending = stream.session(factory, "sender", stream.transactionSize > 0 ? TRANSACTED : AUTO_ACKNOWLEDGE);
            threads.add(start(() -> stream.send(sending)));
            threads.add(start(() -> stream.receive(receiving, next)));
        }
        System.in.readAllBytes();
        draining = true;
        for (Thread thread : threads) {
            thread.join();
        }
        Runtime.getRuntime().halt(0);
    }

    private static Thread start(Callable<Void> work) {
        Thread thread = new Thread(() -> {
            try {
                work.call();
            } catch (Exception e) {
                e.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
        });
        thread.start();
        return thread;
    }

    private ActiveMQSession session(ActiveMQConnectionFactory factory, String role, int mode) throws Exception {
        ActiveMQConnection connection = (ActiveMQConnection) factory.createConnection();
        connection.setClientID(name + "-" + role);
        connection.start();
        return (ActiveMQSession) connection.createSession(mode == TRANSACTED, mode);
    }

    private Callable<Integer> subscribe(ActiveMQSession session) throws Exception {
        var consumer = destination instanceof ActiveMQTopic topic
            ? session.createDurableSubscriber(topic, name) : session.createConsumer(destination);
        return () -> consumer.receive().getIntProperty("number");
    }

    private Void send(ActiveMQSession session) throws Exception {
        var producer = session.createProducer(destination);
        for (int next = 1; ; Thread.sleep(5)) {
            List<Integer> numbers = new ArrayList<>();
            boolean last = draining;
            if (!last && waiting.get() > 4 * BACKLOG) {
                continue;
            }
            for (int i = 0; i < (last ? 1 : Math.max(1, transactionSize)); i++) {
                numbers.add(last ? LAST : next++);
            }
            try {
                for (int number : numbers) {
                    var message = session.createTextMessage(PADDING);
                    message.setIntProperty("number", number);
                    report("sending", number);
                    producer.send(message);
                }
                if (transactionSize > 0) {
                    session.commit();
                }
            } catch (Exception inDoubt) {
                System.err.println(name + ": " + inDoubt);
                continue;
            }
            if (last) {
                return null;
            }
            numbers.forEach(number -> report("sent", number));
            waiting.addAndGet(numbers.size());
        }
    }

    /** Stays behind the sender, so that every master inherits a backlog. */
    private Void receive(ActiveMQSession session, Callable<Integer> next) throws Exception {
        while (true) {
            while (!draining && waiting.get() < BACKLOG) {
                Thread.sleep(5);
            }
            int number = next.call();
            if (number == LAST) {
                return null;
            }
            report("received", number);
            try {
                session.commit();
                report("consumed", number);
                waiting.decrementAndGet();
            } catch (Exception inDoubt) {
                System.err.println(name + ": " + inDoubt);
            }
        }
    }

    private void report(String event, int number) {
        if (number != LAST) {
            System.out.println(name + " " + event + " " + number);
        }
    }
}
