import org.apache.activemq.ActiveMQConnectionFactory;

/** Keeps so many connections to a URL open, until it is killed. */
public class Clients {
    public static void main(String[] args) throws Exception {
        var factory = new ActiveMQConnectionFactory(args[0]);
        for (int i = 0; i < Integer.parseInt(args[1]); i++) {
            var connection = factory.createConnection();
            connection.setClientID("client-" + i);
            connection.start();
        }
        Thread.sleep(Long.MAX_VALUE);
    }
}
