import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Stock clients that share one URL, the only argument, and work until standard input ends. Each line
 * that they print is an outcome and a message's body.
 */
public final class Clients {
    private static volatile boolean ending;

    private interface Work {
        void run(Session session) throws Exception;
    }

    public static void main(String[] args) throws Exception {
        var factory = new ActiveMQConnectionFactory(args[0]);
        factory.setCheckForDuplicates(false); // which would hide a broker's
        factory.getPrefetchPolicy().setQueuePrefetch(5);
        factory.getRedeliveryPolicy().setMaximumRedeliveries(-1);
        factory.getRedeliveryPolicy().setInitialRedeliveryDelay(0);
        var threads = new java.util.ArrayList<Thread>();
        for (int i = 0; i < 4; i++) {
            String name = String.valueOf(i);
            threads.add(start(factory, false, session -> produce(session, "plain", name)));
            threads.add(start(factory, true, session -> produce(session, "transacted", name)));
            threads.add(start(factory, true, Clients::consume));
        }
        System.in.readAllBytes();
        ending = true;
        for (Thread thread : threads) thread.join();
        Runtime.getRuntime().halt(0);
    }

    private static Thread start(ConnectionFactory factory, boolean transacted, Work work) {
        return Thread.ofPlatform().start(() -> {
            try {
                Connection connection = factory.createConnection();
                connection.start();
                work.run(connection.createSession(transacted, transacted ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE));
            } catch (Exception e) {
                e.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
        });
    }

    private static void produce(Session session, String queue, String name) throws Exception {
        MessageProducer producer = session.createProducer(session.createQueue(queue));
        for (int number = 0; !ending; number++) {
            String body = queue + name + "/" + number;
            producer.send(session.createTextMessage(body));
            System.out.println((commit(session) ? "sent " : "perhaps-sent ") + body);
            Thread.sleep(2);
        }
    }

    private static void consume(Session session) throws JMSException {
        MessageConsumer consumer = session.createConsumer(session.createQueue("transacted"));
        while (!ending) {
            if (consumer.receive(100) instanceof TextMessage message) {
                System.out.println((commit(session) ? "consumed " : "perhaps-consumed ") + message.getText());
            }
        }
    }

    private static boolean commit(Session session) throws JMSException {
        try {
            if (session.getTransacted()) session.commit();
            return true;
        } catch (TransactionRolledBackException inDoubt) {
            return false;
        }
    }
}
