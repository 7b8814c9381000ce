package shop;

import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.connection.SingleConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.SendTo;

/**
 * A Spring Boot application whose transacted listener turns each order into an invoice. It fails on
 * some orders at first, and kills the master inside one. Arguments: a failover URL, the master's process id.
 */
@SpringBootApplication
public class Shop {
    private static final int ORDERS = 200;
    private static ProcessHandle master;
    private final Set<Integer> tried = ConcurrentHashMap.newKeySet();

    @JmsListener(destination = "orders", concurrency = "3-3")
    @SendTo("invoices")
    public String invoice(String order) {
        int number = Integer.parseInt(order);
        if (tried.add(number)) {
            if (number == ORDERS / 2) master.destroyForcibly();
            if (number % 40 == 7) throw new IllegalStateException("this order is to be rolled back once");
        }
        return order;
    }

    public static void main(String[] args) throws InterruptedException {
        Thread.currentThread().setUncaughtExceptionHandler((_, e) -> {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        master = ProcessHandle.of(Long.parseLong(args[1])).orElseThrow();
        SpringApplication.run(Shop.class,
                "--spring.activemq.broker-url=" + args[0] + "&jms.redeliveryPolicy.initialRedeliveryDelay=10",
                "--spring.jms.listener.session.transacted=true",
                "--spring.main.banner-mode=off", "--logging.level.root=error");

        // The customer has a connection of its own: Spring closes the application's after a commit in doubt.
        JmsTemplate jms = new JmsTemplate(new SingleConnectionFactory(new ActiveMQConnectionFactory(args[0])));
        List<Integer> orders = IntStream.range(0, ORDERS).boxed().toList();
        orders.forEach(order -> jms.convertAndSend("orders", order.toString()));

        // Invoices are counted by browsing: taking them through the crash could show one twice.
        while (master.isAlive()) Thread.sleep(100);
        while (!list(jms, "orders").isEmpty()) Thread.sleep(100);
        List<Integer> invoices;
        while ((invoices = list(jms, "invoices")).size() < ORDERS && list(jms, "ActiveMQ.DLQ").isEmpty()) Thread.sleep(100);
        boolean right = invoices.equals(orders) && list(jms, "ActiveMQ.DLQ").isEmpty();
        if (!right) System.out.println("invoices: " + invoices + ", dead letters: " + list(jms, "ActiveMQ.DLQ"));
        Runtime.getRuntime().halt(right ? 0 : 1);
    }

    private static List<Integer> list(JmsTemplate jms, String queue) {
        return jms.browse(queue, (_, browser) -> {
            List<Integer> numbers = new ArrayList<>();
            for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements(); ) {
                numbers.add(Integer.valueOf(((jakarta.jms.TextMessage) messages.nextElement()).getText()));
            }
            Collections.sort(numbers);
            return numbers;
        });
    }
}
