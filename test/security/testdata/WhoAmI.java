import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Queue;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Sends itself a message through the broker at a URL, and prints the name that the broker stamped on it. */
public final class WhoAmI {
    private WhoAmI() {}

    public static void main(String[] arguments) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory(arguments[0]).createConnection();
        try {
            connection.start();
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Queue queue = session.createQueue("self");
            session.createProducer(queue).send(session.createTextMessage("hello"));
            System.out.println("known as " + session.createConsumer(queue).receive().getStringProperty("JMSXUserID"));
        } finally {
            connection.close();
        }
    }
}
