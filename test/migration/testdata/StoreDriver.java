import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.ConnectionContext;
import org.apache.activemq.broker.scheduler.Job;
import org.apache.activemq.broker.scheduler.JobScheduler;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTextMessage;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.ConnectionId;
import org.apache.activemq.command.LocalTransactionId;
import org.apache.activemq.command.Message;
import org.apache.activemq.command.MessageAck;
import org.apache.activemq.command.MessageId;
import org.apache.activemq.command.SubscriptionInfo;
import org.apache.activemq.command.TransactionId;
import org.apache.activemq.command.XATransactionId;
import org.apache.activemq.openwire.OpenWireFormat;
import org.apache.activemq.store.MessageRecoveryListener;
import org.apache.activemq.store.MessageStore;
import org.apache.activemq.store.TopicMessageStore;
import org.apache.activemq.store.kahadb.KahaDBStore;
import org.apache.activemq.store.kahadb.MessageDatabase;
import org.apache.activemq.store.kahadb.scheduler.JobSchedulerStoreImpl;

/**
 * Drives ActiveMQ's own KahaDB and scheduler stores, one command for each line of input, so that a
 * test decides when files roll, and when the store checkpoints, cleans up and compacts. Each answer
 * ends with the line "ok" or "failed". A message is a number; "-" stands for no argument.
 */
public final class StoreDriver {
    private static final String CLIENT = "client";
    private final ConnectionContext context = new ConnectionContext();
    private final Map<String, String> operations = new HashMap<>();
    private final List<String> prepared = new ArrayList<>();
    private KahaDBStore store;
    private JobSchedulerStoreImpl jobs;

    private StoreDriver() {}

    public static void main(String[] args) throws Exception {
        StoreDriver driver = new StoreDriver();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                driver.run((line + " - - - -").split(" +"));
                System.out.println("ok");
            } catch (Exception | Error e) {
                e.printStackTrace(System.out);
                System.out.println("failed");
            }
        }
        Runtime.getRuntime().halt(0);
    }

    /** Notes what dump-history prints: the transactions that the commands have left in doubt. */
    private void note(String[] a) {
        switch (a[0]) {
            case "send", "ack" -> operations.merge(a[3], (a[0].equals("send") ? " +" : " -") + a[2], String::concat);
            case "prepare" -> prepared.add(a[1]);
            case "commit", "rollback" -> prepared.remove(a[1]);
            case "begin-history" -> {
                operations.clear();
                prepared.clear();
            }
            default -> { }
        }
    }

    private void run(String[] a) throws Exception {
        note(a);
        switch (a[0]) {
            case "open" -> open(new File(a[1]), number(a[2], 11), number(a[3], 65536));
            case "begin-history" -> { }
            case "close" -> store.stop();
            case "roll" -> roll();
            case "checkpoint" -> store.checkpoint(false);
            case "flush" -> store.getPageFile().flush();
            case "cleanup" -> store.checkpoint(true);
            case "compact" -> compact();
            case "create" -> messages(a[1]);
            case "drop" -> drop(a[1]);
            case "send" -> messages(a[1]).addMessage(context, message(a[1], a[2], a[3]));
            case "fill" -> fill(a[1], number(a[2], 0), number(a[3], 0));
            case "update" -> update(a[1], a[2]);
            case "ack" -> messages(a[1]).removeMessage(context, ack(a[1], a[2], a[3]));
            case "consume" -> topic(a[1]).acknowledge(context, CLIENT, a[2], id(a[3]), ack(a[1], a[3], a[4]));
            case "subscribe" -> subscribe(a[1], a[2], a[3].equals("retroactive"));
            case "unsubscribe" -> topic(a[1]).deleteSubscription(CLIENT, a[2]);
            case "prepare" -> store.createTransactionStore().prepare(transaction(a[1]));
            case "commit" -> store.createTransactionStore().commit(transaction(a[1]), false, null, null);
            case "rollback" -> store.createTransactionStore().rollback(transaction(a[1]));
            case "dump" -> dump();
            case "dump-prepared" -> dumpPrepared();
            case "dump-history" -> prepared.forEach(name -> System.out.println("prepared " + name + ": " + sendsFirst(operations.get(name))));
            default -> runScheduler(a);
        }
    }

    private void runScheduler(String[] a) throws Exception {
        switch (a[0]) {
            case "open-jobs" -> {
                jobs = new JobSchedulerStoreImpl();
                jobs.setDirectory(new File(a[1]));
                jobs.setJournalMaxFileLength(8192);
                jobs.start();
            }
            case "close-jobs" -> jobs.stop();
            case "schedule" -> {
                OpenWireFormat format = new OpenWireFormat();
                format.setVersion(11);
                scheduler().schedule(a[1], format.marshal(message("queue://delayed", a[1], "-")),
                    a[5].equals("-") ? "" : a[5].replace('_', ' '), number(a[2], 0), number(a[3], 0), number(a[4], 0));
            }
            case "cancel" -> scheduler().remove(a[1]);
            case "cancel-all" -> scheduler().removeAllJobs();
            case "fire" -> {
                scheduler().startDispatching();
                while (scheduler().getNextScheduleTime() <= System.currentTimeMillis() + 60_000) {
                    Thread.sleep(10);
                }
                scheduler().stopDispatching();
            }
            case "dump-jobs" -> {
                for (Job job : scheduler().getAllJobs()) {
                    System.out.printf("%s %d %d %s%n", job.getJobId(), job.getPeriod(), job.getRepeat(), job.getCronEntry());
                }
            }
            default -> throw new IllegalArgumentException(a[0]);
        }
    }

    private static String sendsFirst(String operations) {
        return String.join(" ", Arrays.stream(operations.trim().split(" ")).sorted(Comparator.comparing(text -> text.charAt(0))).toList());
    }

    private JobScheduler scheduler() throws Exception {
        return jobs.getJobScheduler("JMS");
    }

    private void open(File directory, int version, int fileLength) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setStoreOpenWireVersion(version);
        store = new KahaDBStore();
        store.setBrokerService(broker);
        store.setDirectory(directory);
        store.setJournalMaxFileLength(fileLength);
        store.setCheckpointInterval(0);
        store.setCleanupInterval(0);
        store.setEnableAckCompaction(false);
        store.setConcurrentStoreAndDispatchQueues(false);
        store.setCheckForCorruptJournalFiles(fileLength == 65536);
        store.start();
    }

    /** The method is private in ActiveMQ 5.15. */
    private void roll() throws Exception {
        Method rotate = store.getJournal().getClass().getDeclaredMethod("rotateWriteFile");
        rotate.setAccessible(true);
        rotate.invoke(store.getJournal());
    }

    private void compact() throws Exception {
        Constructor<?> runner = Class.forName(MessageDatabase.class.getName() + "$AckCompactionRunner")
            .getDeclaredConstructor(MessageDatabase.class);
        runner.setAccessible(true);
        ((Runnable) runner.newInstance(store)).run();
    }

    private void drop(String name) throws Exception {
        MessageStore messages = messages(name);
        messages.removeAllMessages(context);
        messages.dispose(context);
    }

    /** Sends a range of messages without waiting for the disk, as a broker under load does. */
    private void fill(String name, int first, int last) throws Exception {
        MessageStore messages = messages(name);
        for (int n = first; n <= last; n++) {
            Message message = message(name, String.valueOf(n), "-");
            message.setResponseRequired(n == last);
            messages.addMessage(context, message);
        }
    }

    private void update(String name, String number) throws Exception {
        Message message = message(name, number, "-");
        message.setRedeliveryCounter(1);
        messages(name).updateMessage(message);
    }

    private void subscribe(String name, String subscription, boolean retroactive) throws Exception {
        SubscriptionInfo info = new SubscriptionInfo(CLIENT, subscription);
        info.setDestination(destination(name));
        info.setSubscribedDestination(destination(name));
        info.setSelector("name <> '" + subscription + "'");
        topic(name).addSubscription(info, retroactive);
    }

    /** Prints a line for each queue and subscription. */
    private void dump() throws Exception {
        for (ActiveMQDestination destination : store.getDestinations()) {
            String name = destination.getQualifiedName();
            if (destination.isQueue()) {
                Collector collector = new Collector();
                messages(name).recover(collector);
                System.out.println(name + ":" + collector.text);
                continue;
            }
            for (SubscriptionInfo info : topic(name).getAllSubscriptions()) {
                Collector collector = new Collector();
                topic(name).recoverSubscription(info.getClientId(), info.getSubscriptionName(), collector);
                System.out.println(name + " " + info.getSubscriptionName() + " (" + info.getSelector() + "):" + collector.text);
            }
        }
    }

    /** Prints the transactions in doubt. ActiveMQ can tell them only just after it has started. */
    private void dumpPrepared() throws Exception {
        store.createTransactionStore().recover((xid, added, acks) -> {
            List<String> parts = new ArrayList<>();
            for (Message message : added) {
                parts.add("+" + message.getMessageId().getProducerSequenceId());
            }
            for (MessageAck ack : acks) {
                parts.add("-" + ack.getLastMessageId().getProducerSequenceId());
            }
            System.out.println("prepared " + new String(xid.getGlobalTransactionId(), StandardCharsets.UTF_8) + ": " + String.join(" ", parts));
        });
    }

    private static final class Collector implements MessageRecoveryListener {
        private final StringBuilder text = new StringBuilder();

        @Override
        public boolean recoverMessage(Message message) {
            text.append(' ').append(message.getMessageId().getProducerSequenceId()).append(message.getRedeliveryCounter() > 0 ? "r" : "");
            return true;
        }

        @Override
        public boolean recoverMessageReference(MessageId reference) {
            return true;
        }

        @Override
        public boolean hasSpace() {
            return true;
        }

        @Override
        public boolean isDuplicate(MessageId reference) {
            return false;
        }
    }

    private MessageStore messages(String name) throws Exception {
        if (destination(name).isTopic()) {
            return topic(name);
        }
        MessageStore messages = store.createQueueMessageStore((ActiveMQQueue) destination(name));
        messages.setPrioritizedMessages(name.endsWith("priority"));
        messages.start();
        return messages;
    }

    private TopicMessageStore topic(String name) throws Exception {
        TopicMessageStore messages = store.createTopicMessageStore((ActiveMQTopic) destination(name));
        messages.start();
        return messages;
    }

    private static Message message(String name, String number, String transaction) throws Exception {
        ActiveMQTextMessage message = new ActiveMQTextMessage();
        message.setMessageId(id(number));
        message.setProducerId(message.getMessageId().getProducerId());
        message.setDestination(destination(name));
        message.setTransactionId(transaction(transaction));
        message.setPriority((byte) (number(number, 0) % 10));
        message.setPersistent(true);
        message.setResponseRequired(true);
        message.setText(String.format("%-128s", "message " + number));
        return message;
    }

    private static MessageAck ack(String name, String number, String transaction) {
        MessageAck ack = new MessageAck();
        ack.setAckType(MessageAck.INDIVIDUAL_ACK_TYPE);
        ack.setDestination(destination(name));
        ack.setMessageID(id(number));
        ack.setTransactionId(transaction(transaction));
        ack.setResponseRequired(true);
        return ack;
    }

    /** A name that starts with x is an XA transaction, and a number a local one. */
    private static TransactionId transaction(String name) {
        if (!name.startsWith("x")) {
            return name.equals("-") ? null : new LocalTransactionId(new ConnectionId("ID:driver-1"), number(name, 0));
        }
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(name.startsWith("xmulti") ? 61616 : 7);
        xid.setGlobalTransactionId(name.getBytes(StandardCharsets.UTF_8));
        xid.setBranchQualifier(new byte[] {1});
        return xid;
    }

    private static MessageId id(String number) {
        return new MessageId("ID:driver-1:1:1", number(number, 0));
    }

    private static ActiveMQDestination destination(String name) {
        return ActiveMQDestination.createDestination(name, ActiveMQDestination.QUEUE_TYPE);
    }

    private static int number(String text, int otherwise) {
        return text.equals("-") ? otherwise : Integer.parseInt(text);
    }
}
