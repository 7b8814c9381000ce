import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.*;
import java.net.*;
import java.util.*;

/** A minimal STOMP 1.2 client. Headers are given as they go on the wire: {@code "name:value"}. */
public class StompClient {
    record Frame(String command, Map<String, String> headers, byte[] body) {
        String header(String name) {
            return headers.get(name);
        }

        String text() {
            return new String(body, UTF_8);
        }
    }

    private final Socket socket = new Socket();
    private final Deque<Frame> early = new ArrayDeque<>();
    private final DataInputStream in;

    StompClient(URI address, int timeout, String... connectHeaders) throws IOException {
        socket.setTcpNoDelay(true);
        socket.connect(new InetSocketAddress(address.getHost(), address.getPort()), timeout);
        socket.setSoTimeout(timeout);
        in = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
        write("CONNECT\naccept-version:1.2\nhost:" + address.getHost(), new byte[0], connectHeaders);
        read("CONNECTED");
    }

    void subscribe(String destination, String... headers) throws IOException {
        request("SUBSCRIBE\nid:" + UUID.randomUUID() + "\ndestination:" + destination, new byte[0], headers);
    }

    /** Sends without content-length. */
    void send(String destination, String text, String... headers) throws IOException {
        request("SEND\ndestination:" + destination, text.getBytes(UTF_8), headers);
    }

    /** Sends with content-length. */
    void send(String destination, byte[] body, String... headers) throws IOException {
        request("SEND\ndestination:" + destination + "\ncontent-length:" + body.length, body, headers);
    }

    void command(String command, String... headers) throws IOException {
        request(command, new byte[0], headers);
    }

    /** Acknowledges without waiting for a receipt. */
    void acknowledge(Frame message) throws IOException {
        write("ACK\nid:" + message.header("ack").replace(":", "\\c"), new byte[0]);
    }

    void close() throws IOException {
        socket.close();
    }

    Frame take() throws IOException {
        return early.isEmpty() ? read("MESSAGE") : early.remove();
    }

    private void request(String start, byte[] body, String... headers) throws IOException {
        write(start + "\nreceipt:done", body, headers);
        read("RECEIPT");
    }

    private void write(String start, byte[] body, String... headers) throws IOException {
        ByteArrayOutputStream frame = new ByteArrayOutputStream();
        frame.write((start + "\n").getBytes(UTF_8));
        for (String header : headers) frame.write((header + "\n").getBytes(UTF_8));
        frame.write('\n');
        frame.write(body);
        frame.write(0);
        frame.writeTo(socket.getOutputStream());
    }

    private Frame read(String wanted) throws IOException {
        try {
            while (true) {
                Frame frame = readFrame();
                if (frame.command().equals(wanted)) return frame;
                if (!frame.command().equals("MESSAGE")) {
                    throw new AssertionError("expected " + wanted + ", got " + frame.command() + " " + frame.headers());
                }
                early.add(frame);
            }
        } catch (SocketTimeoutException | EOFException e) {
            throw new AssertionError("expected " + wanted + ", got " + e);
        }
    }

    private Frame readFrame() throws IOException {
        String command = "";
        while (command.isEmpty()) command = readLine();
        Map<String, String> headers = new HashMap<>();
        for (String line; !(line = readLine()).isEmpty(); ) {
            String[] parts = line.split(":", 2);
            headers.putIfAbsent(parts[0], parts[1].replace("\\c", ":"));
        }
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        body.write(in.readNBytes(Integer.parseInt(headers.getOrDefault("content-length", "0"))));
        body.write(readUntil(0));
        return new Frame(command, headers, body.toByteArray());
    }

    private String readLine() throws IOException {
        return new String(readUntil('\n'), UTF_8).replace("\r", "");
    }

    private byte[] readUntil(int end) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        for (int b; (b = in.readUnsignedByte()) != end; ) bytes.write(b);
        return bytes.toByteArray();
    }
}
