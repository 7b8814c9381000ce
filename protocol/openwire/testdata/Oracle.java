import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.*;
import org.apache.activemq.command.*;
import org.apache.activemq.filter.BooleanExpression;
import org.apache.activemq.openwire.OpenWireFormat;
import org.apache.activemq.util.ByteSequence;

/**
 * Prints what the Java library makes of randomly filled commands, in every version and encoding:
 *
 * <pre>
 * format VERSION TIGHT CACHE STACK_TRACES   starts a connection
 * frame HEX                                 its next frame
 * field NAME HEX                            a field that Java reads back from that frame, as text
 * </pre>
 */
public final class Oracle {
    private static final List<Class<?>> COMMANDS = List.of(
            WireFormatInfo.class, BrokerInfo.class, ConnectionInfo.class, SessionInfo.class, ConsumerInfo.class,
            ProducerInfo.class, TransactionInfo.class, DestinationInfo.class, RemoveSubscriptionInfo.class,
            KeepAliveInfo.class, ShutdownInfo.class, RemoveInfo.class, ControlCommand.class, FlushCommand.class,
            ConnectionError.class, ConsumerControl.class, ConnectionControl.class, ProducerAck.class,
            MessagePull.class, MessageDispatch.class, MessageAck.class, ActiveMQMessage.class,
            ActiveMQBytesMessage.class, ActiveMQMapMessage.class, ActiveMQObjectMessage.class,
            ActiveMQStreamMessage.class, ActiveMQTextMessage.class, ActiveMQBlobMessage.class, Response.class,
            ExceptionResponse.class, DataResponse.class, DataArrayResponse.class, IntegerResponse.class,
            SubscriptionInfo.class, MessageDispatchNotification.class, NetworkBridgeFilter.class,
            BrokerSubscriptionInfo.class);
    /** Fields that are not on the wire or not free to take any value, or that Baton drops on purpose. */
    private static final Set<String> UNTOUCHED = Set.of("magic", "text", "recievedByDFBridge", "sentCount");
    private static final int ROUNDS = 4;
    private static final Random RANDOM = new Random(1);
    private static final HexFormat HEX = HexFormat.of();

    private Oracle() {}

    public static void main(String[] args) throws Exception {
        StringBuilder out = new StringBuilder();
        for (int version = 6; version <= 12; version++) {
            for (int options = 0; options < 8; options++) {
                OpenWireFormat writer = format(version, options);
                OpenWireFormat reader = format(version, options);
                out.append(String.format("format %d %b %b %b%n", version,
                        writer.isTightEncodingEnabled(), writer.isCacheEnabled(), writer.isStackTraceEnabled()));
                for (int i = 0; i < ROUNDS * COMMANDS.size(); i++) {
                    Class<?> type = COMMANDS.get(i % COMMANDS.size());
                    if (type == BrokerSubscriptionInfo.class && version < 12) continue;
                    ByteSequence frame = writer.marshal(command(type, 0));
                    out.append("frame ").append(show(frame)).append('\n');
                    describe(reader.unmarshal(frame), out);
                }
            }
        }
        System.out.print(out);
    }

    private static OpenWireFormat format(int version, int options) {
        OpenWireFormat format = new OpenWireFormat(version);
        format.setTightEncodingEnabled((options & 1) != 0);
        format.setCacheEnabled((options & 2) != 0);
        format.setStackTraceEnabled((options & 4) != 0);
        return format;
    }

    private static List<Field> fields(Class<?> type) {
        List<Field> fields = new ArrayList<>();
        for (Class<?> level = type; level != Object.class; level = level.getSuperclass()) {
            for (Field field : level.getDeclaredFields()) {
                if ((field.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT | Modifier.FINAL)) != 0) continue;
                field.setAccessible(true);
                if (!UNTOUCHED.contains(field.getName())) fields.add(field);
            }
        }
        return fields;
    }

    private static Object command(Class<?> type, int depth) throws Exception {
        Object command = type.getConstructor().newInstance();
        for (Field field : fields(type)) {
            boolean required = field.getType().isPrimitive()
                    || command instanceof Message && Set.of("messageId", "producerId").contains(field.getName());
            Class<?> kind = field.getName().equals("objectId")
                    ? pick(ConnectionId.class, SessionId.class, ConsumerId.class, ProducerId.class) : field.getType();
            field.set(command, required || RANDOM.nextInt(4) > 0 ? value(kind, depth) : null);
        }
        if (command instanceof Message message) message.setPriority((byte) RANDOM.nextInt(10));
        return command;
    }

    @SafeVarargs
    private static <T> T pick(T... choices) {
        return choices[RANDOM.nextInt(choices.length)];
    }

    /** Ids come from a small set, so that the cache has hits. Returns null for a type not on the wire. */
    private static Object value(Class<?> type, int depth) throws Exception {
        if (type == boolean.class) return RANDOM.nextBoolean();
        if (type == byte.class) return (byte) RANDOM.nextInt();
        if (type == int.class) return RANDOM.nextInt();
        if (type == long.class) return pick(0L, 0xffffL, 0x10000L, 0xffffffffL, -1L, RANDOM.nextLong() >>> RANDOM.nextInt(64));
        if (type == String.class) return pick("plain", "nul\0", "\u00e9\u20ac", "\ud83d\ude00") + RANDOM.nextInt(1000);
        if (type == byte[].class) return pick("", "bytes\0").getBytes(UTF_8);
        if (type == ByteSequence.class) return new ByteSequence((byte[]) value(byte[].class, depth));
        if (type == Throwable.class) return exception();
        if (type.isArray()) return array(type.getComponentType(), depth);
        Object id = id(type);
        if (id != null || depth == 2) return id;
        if (type == BooleanExpression.class) return command(NetworkBridgeFilter.class, depth + 1);
        if (type == Message.class) return command(ActiveMQTextMessage.class, depth + 1);
        if (type == DataStructure.class) return command(COMMANDS.get(RANDOM.nextInt(COMMANDS.size() - 1)), depth + 1);
        return COMMANDS.contains(type) ? command(type, depth + 1) : null;
    }

    private static Object id(Class<?> type) throws Exception {
        ConnectionId connection = new ConnectionId(pick("ID:host-1:1", "ID:h\u00f4te-2:1"));
        SessionId session = new SessionId(connection, pick(-1, 1));
        if (type == ConnectionId.class) return connection;
        if (type == SessionId.class) return session;
        if (type == ConsumerId.class) return new ConsumerId(session, pick(2, 70000));
        if (type == ProducerId.class) return new ProducerId(session, pick(2, 70000));
        if (type == BrokerId.class) return new BrokerId(pick("east", "west"));
        if (type == ActiveMQDestination.class) {
            return ActiveMQDestination.createDestination(pick("ID:a:1", "ID:\u20ac:2"), (byte) (int) pick(1, 2, 5, 6));
        }
        if (type == TransactionId.class) {
            XATransactionId xa = new XATransactionId();
            xa.setFormatId(pick(-1, 4660));
            xa.setGlobalTransactionId(new byte[] {-1, 0, (byte) RANDOM.nextInt(2)});
            xa.setBranchQualifier(new byte[RANDOM.nextInt(2)]);
            return pick(xa, new LocalTransactionId(connection, RANDOM.nextInt(9)));
        }
        if (type != MessageId.class) return null;
        MessageId message = new MessageId(new ProducerId(session, 3), (long) value(long.class, 0));
        message.setBrokerSequenceId((long) value(long.class, 0));
        message.setTextView(pick(null, "ID:foreign"));
        return message;
    }

    /** A long array makes the flags of a tight frame need each longer form of their length. */
    private static Object array(Class<?> element, int depth) throws Exception {
        int length = element == BrokerId.class && RANDOM.nextInt(20) == 0 ? pick(200, 900) : pick(1, 3);
        Object array = Array.newInstance(element, length);
        for (int i = 0; i < length; i++) {
            Array.set(array, i, value(element == DataStructure.class ? TransactionId.class : element, depth));
        }
        return Array.get(array, 0) == null ? null : array;
    }

    private static Throwable exception() {
        Throwable exception = new IllegalStateException(pick("why", "wh\u00ff"), RANDOM.nextBoolean() ? exception() : null);
        exception.setStackTrace(new StackTraceElement[] {new StackTraceElement("Class", "method", pick(null, "File"), -2)});
        return exception;
    }

    private static void describe(Object command, StringBuilder out) throws Exception {
        Object blank = command.getClass().getConstructor().newInstance();
        for (Field field : fields(command.getClass())) {
            Object value = field.get(command);
            if (value == null || field.getType().isPrimitive() && value.equals(field.get(blank))) continue;
            out.append("field ").append(field.getName()).append(' ').append(HEX.formatHex(show(value).getBytes(UTF_8))).append('\n');
        }
    }

    private static String show(Object value) {
        if (value instanceof ByteSequence b) return HEX.formatHex(b.data, b.offset, b.offset + b.length);
        if (value instanceof byte[] bytes) return HEX.formatHex(bytes);
        if (value instanceof Byte b) return String.valueOf(b & 0xff);
        if (value instanceof Object[] array) return String.join(" ", Arrays.stream(array).map(Oracle::show).toList());
        if (value instanceof ActiveMQDestination d) return d.getQualifiedName();
        if (value instanceof MessageId id) return id.getProducerId() + ":" + id.getProducerSequenceId() + "/" + id.getBrokerSequenceId();
        if (value instanceof XATransactionId id) {
            return id.getFormatId() + "/" + show(id.getGlobalTransactionId()) + "/" + show(id.getBranchQualifier());
        }
        if (value instanceof DataStructure command && COMMANDS.contains(value.getClass())) return "type " + command.getDataStructureType();
        return value.toString();
    }
}
