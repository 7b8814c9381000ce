import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.filter.BooleanExpression;
import org.apache.activemq.filter.MessageEvaluationContext;
import org.apache.activemq.selector.SelectorParser;
import org.apache.activemq.util.ByteSequence;

/**
 * Asks ActiveMQ about selectors. A line "message HEX" adds a message with those marshalled
 * properties. A line "selector HEX" prints "refused", or a letter for each message: T if it
 * matches, F if not, X if ActiveMQ throws.
 */
public final class Oracle {
    private Oracle() {}

    public static void main(String[] arguments) throws Exception {
        List<MessageEvaluationContext> messages = new ArrayList<>();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            byte[] data = HexFormat.of().parseHex(line.substring(line.indexOf(' ') + 1));
            if (line.startsWith("message")) {
                messages.add(context(data, messages.size()));
            } else {
                System.out.println(verdicts(new String(data, StandardCharsets.UTF_8), messages));
            }
        }
    }

    private static MessageEvaluationContext context(byte[] properties, int number) {
        ActiveMQMessage message = new ActiveMQMessage();
        message.setMarshalledProperties(new ByteSequence(properties));
        message.setDestination(new ActiveMQQueue("a"));
        message.setPriority((byte) (number % 10));
        message.setPersistent(number % 2 == 0);
        message.setTimestamp(number);
        message.setRedeliveryCounter(number % 3);
        message.setType(number % 4 == 0 ? "ab" : null);
        MessageEvaluationContext context = new MessageEvaluationContext();
        context.setMessageReference(message);
        return context;
    }

    private static String verdicts(String text, List<MessageEvaluationContext> messages) {
        BooleanExpression selector;
        try {
            SelectorParser.clearCache(); // it forgets the prefix that converts strings
            selector = SelectorParser.parse(text);
        } catch (Exception refusal) {
            return "refused";
        }
        StringBuilder verdicts = new StringBuilder();
        for (MessageEvaluationContext message : messages) {
            try {
                verdicts.append(selector.matches(message) ? 'T' : 'F');
            } catch (Exception failure) {
                verdicts.append('X');
            }
        }
        return verdicts.toString();
    }
}
