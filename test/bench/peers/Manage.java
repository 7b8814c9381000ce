import javax.management.ObjectName;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;

/** Purges a queue of ActiveMQ, or moves its messages, and prints the nanoseconds that took: ADDRESS QUEUE [TARGET]. */
void main(String[] args) throws Exception {
  try (var connector = JMXConnectorFactory.connect(new JMXServiceURL("service:jmx:rmi:///jndi/rmi://" + args[0] + "/jmxrmi"))) {
    var server = connector.getMBeanServerConnection();
    var queue = new ObjectName("org.apache.activemq:type=Broker,brokerName=wide,destinationType=Queue,destinationName=" + args[1]);
    long began = System.nanoTime();
    if (args.length == 2) {
      server.invoke(queue, "purge", null, null);
    } else {
      server.invoke(queue, "moveMatchingMessagesTo", new Object[] {"", args[2]}, new String[] {"java.lang.String", "java.lang.String"});
    }
    IO.println(System.nanoTime() - began);
  }
}
