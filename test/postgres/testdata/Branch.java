import java.util.Objects;
import javax.jms.MessageConsumer;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;

/**
 * Prepares an XA branch that takes two messages from a durable subscription, or commits the one
 * branch in doubt. Arguments: host:port, and "prepare" or "commit".
 */
public final class Branch {
    private Branch() {}

    public static void main(String[] args) throws Exception {
        XAConnection connection = new ActiveMQXAConnectionFactory("tcp://" + args[0]).createXAConnection();
        try {
            connection.setClientID("all");
            connection.start();
            XASession session = connection.createXASession();
            if (args[1].equals("prepare")) prepare(session);
            else commit(session.getXAResource());
        } finally {
            connection.close();
        }
    }

    private static void prepare(XASession session) throws Exception {
        XATransactionId xid = new XATransactionId();
        xid.setGlobalTransactionId(new byte[64]);
        xid.setBranchQualifier(new byte[] {1});
        XAResource resource = session.getXAResource();
        resource.start(xid, XAResource.TMNOFLAGS);
        MessageConsumer consumer = session.createDurableSubscriber(session.createTopic("prices"), "durable");
        for (int i = 0; i < 2; i++) Objects.requireNonNull(consumer.receive(60_000), "a message");
        resource.end(xid, XAResource.TMSUCCESS);
        resource.prepare(xid);
    }

    private static void commit(XAResource resource) throws Exception {
        Xid[] inDoubt = resource.recover(XAResource.TMSTARTRSCAN);
        if (inDoubt.length != 1) throw new AssertionError(inDoubt.length + " branches are in doubt");
        resource.commit(inDoubt[0], false);
    }
}
