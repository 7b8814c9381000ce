import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.ActiveMQXASession;
import org.apache.activemq.command.ActiveMQBytesMessage;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMapMessage;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQObjectMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQStreamMessage;
import org.apache.activemq.command.ActiveMQTextMessage;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.XATransactionId;

/**
 * Arguments: write or read, a broker's URL, and a tag. "write" leaves one of everything that a store
 * can hold and prints what a reader should find; "read" consumes it and prints what it found.
 */
public final class Inventory {
    private static final int PERSISTENT = 2;
    private static final int INDIVIDUAL_ACKNOWLEDGE = 4;
    private static final long PATIENCE = 60_000;
    private static final long HOUR = 3_600_000;
    private static final ActiveMQQueue DEAD_LETTERS = new ActiveMQQueue("ActiveMQ.DLQ");
    private static final Map<String, String> SELECTORS = new TreeMap<>(Map.of("all", "n >= 0", "even", "n % 2 = 0"));

    private final String tag;
    private final ActiveMQConnection connection;
    private final ActiveMQSession session;
    private final ActiveMQXASession xa;

    private Inventory(String url, String tag) throws Exception {
        this.tag = tag;
        ActiveMQXAConnectionFactory factory = new ActiveMQXAConnectionFactory(url);
        xa = (ActiveMQXASession) started(factory.createXAConnection()).createXASession();
        connection = (ActiveMQConnection) new ActiveMQConnectionFactory(url).createConnection();
        connection.setClientID(tag);
        connection.getRedeliveryPolicy().setMaximumRedeliveries(0);
        connection.start();
        session = (ActiveMQSession) connection.createSession(false, INDIVIDUAL_ACKNOWLEDGE);
    }

    private static <T> T started(T connection) throws Exception {
        ((ActiveMQConnection) connection).start();
        return connection;
    }

    public static void main(String[] args) throws Exception {
        Inventory inventory = new Inventory(args[1], args[2]);
        try {
            if (args[0].equals("write")) {
                inventory.write();
            } else {
                inventory.read();
            }
            inventory.connection.close();
        } catch (Exception e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        Runtime.getRuntime().halt(0);
    }

    private void write() throws Exception {
        session.createConsumer(queue("empty")).close();
        writeKinds();
        var byPriority = new TreeMap<Integer, ActiveMQMessage>();
        for (int n = 0; n < 6; n++) {
            int priority = new int[] {1, 4, 9}[n % 3];
            byPriority.put(-100 * priority + n, send(session, queue("priority"), text(n), priority, 0));
        }
        for (ActiveMQMessage message : byPriority.values()) {
            show("priority", message);
        }
        send(session, queue("expiry"), text(0), 4, 1);
        show("expiry", send(session, queue("expiry"), text(1), 4, HOUR));
        writeDeadLetter();
        writeSubscriptions();
        writePrepared();
    }

    private void read() throws Exception {
        receive("kinds", session.createConsumer(queue("kinds")), 7);
        receive("priority", session.createConsumer(queue("priority")), 6);
        receive("expiry", session.createConsumer(queue("expiry")), 1);
        ActiveMQMessage dead = next(session.createConsumer(DEAD_LETTERS, "tag = '" + tag + "' AND n = 77"));
        System.out.println("dead " + dead.getJMSMessageID() + " " + dead.getOriginalDestination());
        for (var subscription : SELECTORS.entrySet()) {
            receive(subscription.getKey(), subscribe(subscription), subscription.getKey().equals("all") ? 5 : 4);
        }
        var inDoubt = new TreeSet<String>();
        for (Xid xid : xa.getXAResource().recover(XAResource.TMSTARTRSCAN)) {
            inDoubt.add(new String(xid.getGlobalTransactionId(), "UTF-8"));
        }
        System.out.println("in doubt " + inDoubt);
        xa.getXAResource().commit(xid("commit"), false);
        xa.getXAResource().rollback(xid("rollback"));
        receive("xa-out", session.createConsumer(queue("xa-out")), 1);
        receive("xa-in-rollback", session.createConsumer(queue("xa-in-rollback")), 1);
        receive("xa-in-commit", session.createConsumer(queue("xa-in-commit")), 0);
    }

    private void writeKinds() throws Exception {
        ActiveMQBytesMessage bytes = new ActiveMQBytesMessage();
        bytes.writeBytes(new byte[] {0, -1, 2});
        ActiveMQMapMessage map = new ActiveMQMapMessage();
        map.setDouble("key", 1.5);
        ActiveMQStreamMessage stream = new ActiveMQStreamMessage();
        stream.writeString("streamed");
        ActiveMQObjectMessage object = new ActiveMQObjectMessage();
        object.setObject("serialised");
        ActiveMQTextMessage large = text(1);
        large.setText("large".repeat(40_000));
        for (ActiveMQMessage message : List.of(text(0), bytes, map, stream, object, new ActiveMQMessage(), large)) {
            Map<String, Object> properties = Map.of("boolean", true, "byte", (byte) -2, "short", (short) 3, "int", 4, "long", 1L << 40,
                "float", 1.25f, "double", -2.5, "string", "\u00e9\u20ac", "list", List.of(1, "two"), "map", Map.of("k", 1L));
            for (var property : properties.entrySet()) {
                message.setObjectProperty(property.getKey(), property.getValue());
            }
            message.setJMSCorrelationID("correlation");
            message.setJMSType("type");
            message.setJMSReplyTo(new ActiveMQTopic("replies"));
            message.setGroupID("group");
            message.setGroupSequence(3);
            show("kinds", send(session, queue("kinds"), message, 6, 0));
        }
    }

    private void writeDeadLetter() throws Exception {
        ActiveMQMessage poison = send(session, queue("poison"), text(77), 4, 0);
        var transacted = connection.createSession(true, 0);
        transacted.createConsumer(queue("poison")).receive(PATIENCE);
        transacted.rollback();
        var watcher = session.createConsumer(DEAD_LETTERS, "tag = '" + tag + "' AND n = 77");
        watcher.receive(PATIENCE).getJMSMessageID();
        watcher.close();
        System.out.println("dead " + poison.getJMSMessageID() + " " + queue("poison"));
    }

    /** Leaves one subscription partly consumed, and one with a selector untouched. */
    private void writeSubscriptions() throws Exception {
        for (var subscription : SELECTORS.entrySet()) {
            subscribe(subscription).close();
        }
        ActiveMQMessage[] sent = new ActiveMQMessage[7];
        for (int n = 0; n < sent.length; n++) {
            sent[n] = send(session, new ActiveMQTopic(tag), text(n), 4, 0);
        }
        var transacted = connection.createSession(true, 0);
        var consumer = transacted.createDurableSubscriber(new ActiveMQTopic(tag), "all", SELECTORS.get("all"), false);
        consumer.receive(PATIENCE);
        consumer.receive(PATIENCE);
        transacted.commit();
        transacted.close();
        for (int n = 2; n < sent.length; n++) {
            show("all", sent[n]);
        }
        for (int n = 0; n < sent.length; n += 2) {
            show("even", sent[n]);
        }
    }

    /** Prepares two transactions that each consume one message and send another. */
    private void writePrepared() throws Exception {
        System.out.println("in doubt " + List.of(tag + "-commit", tag + "-rollback"));
        for (String outcome : List.of("commit", "rollback")) {
            ActiveMQMessage in = send(session, queue("xa-in-" + outcome), text(1), 4, 0);
            XAResource resource = xa.getXAResource();
            resource.start(xid(outcome), XAResource.TMNOFLAGS);
            xa.createConsumer(queue("xa-in-" + outcome)).receive(PATIENCE).getJMSMessageID();
            ActiveMQMessage out = send(xa, queue("xa-out"), text(2), 4, 0);
            resource.end(xid(outcome), XAResource.TMSUCCESS);
            resource.prepare(xid(outcome));
            show(outcome.equals("commit") ? "xa-out" : "xa-in-rollback", outcome.equals("commit") ? out : in);
        }
    }

    private ActiveMQMessageConsumer subscribe(Map.Entry<String, String> subscription) throws Exception {
        return (ActiveMQMessageConsumer) session.createDurableSubscriber(new ActiveMQTopic(tag), subscription.getKey(), subscription.getValue(), false);
    }

    /** Shows the expected number of messages, and any that follow at once. */
    private static void receive(String label, Object consumer, int count) throws Exception {
        for (int i = 0; i < count; i++) {
            show(label, next(consumer));
        }
        for (Object extra; (extra = ((ActiveMQMessageConsumer) consumer).receive(100)) != null; ) {
            show(label, (ActiveMQMessage) extra);
        }
    }

    private static ActiveMQMessage next(Object consumer) throws Exception {
        ActiveMQMessage message = (ActiveMQMessage) ((ActiveMQMessageConsumer) consumer).receive(PATIENCE);
        message.acknowledge();
        return message;
    }

    private static ActiveMQMessage send(ActiveMQSession from, ActiveMQDestination to, ActiveMQMessage message, int priority, long timeToLive) throws Exception {
        from.createProducer(to).send(message, PERSISTENT, priority, timeToLive);
        return message;
    }

    private static void show(String label, ActiveMQMessage message) throws Exception {
        var properties = new TreeMap<String, String>();
        for (String name : message.getProperties().keySet()) {
            Object value = message.getObjectProperty(name);
            properties.put(name, value.getClass().getSuperclass() == Number.class ? value.getClass().getSimpleName() + value : value.toString());
        }
        message.storeContent();
        var body = message.getContent();
        System.out.println(String.join(" ", label, message.getClass().getSimpleName(), Arrays.toString(new Object[] {
            message.getJMSMessageID(), message.getJMSDestination(), message.getJMSPriority(), message.getJMSTimestamp(), message.getJMSExpiration(),
            message.getJMSCorrelationID(), message.getJMSType(), message.getJMSReplyTo(), message.getGroupID(), message.getGroupSequence(), properties,
            body == null ? null : Arrays.hashCode(Arrays.copyOfRange(body.data, body.offset, body.offset + body.length))})));
    }

    private ActiveMQTextMessage text(int n) throws Exception {
        ActiveMQTextMessage message = new ActiveMQTextMessage();
        message.setText("text \u20ac " + n);
        message.setIntProperty("n", n);
        message.setStringProperty("tag", tag);
        return message;
    }

    private ActiveMQQueue queue(String name) {
        return new ActiveMQQueue(tag + "." + name);
    }

    private Xid xid(String name) throws Exception {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(7);
        xid.setGlobalTransactionId((tag + "-" + name).getBytes("UTF-8"));
        xid.setBranchQualifier(new byte[] {1});
        return xid;
    }
}
