import org.apache.activemq.ActiveMQConnectionFactory;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;

/** {@link Crash}, with all its sessions sharing the two connections of a pool. */
public final class PooledCrash {
    private PooledCrash() {}

    public static void main(String[] args) {
        JmsPoolConnectionFactory pool = new JmsPoolConnectionFactory();
        pool.setConnectionFactory(new ActiveMQConnectionFactory(args[0]));
        pool.setMaxConnections(2);
        Crash.run(pool, args);
    }
}
