import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.client.trace.TraceDataEncoder;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.compression.CompressorFactory;
import org.apache.rocketmq.common.message.MessageClientIDSetter;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageQueue;

/** Answers each line, a question and its input in Base64, with what Apache's Java client makes of it. */
public class Oracle {
    public static void main(String[] args) throws Exception {
        var in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            var words = line.split(" ");
            Object answer = answer(words[0], Base64.getDecoder().decode(words[1]));
            var bytes = answer instanceof byte[] raw ? raw : answer.toString().getBytes(StandardCharsets.UTF_8);
            System.out.println("answer " + Base64.getEncoder().encodeToString(bytes));
        }
    }

    static Object answer(String question, byte[] input) throws Exception {
        var text = new String(input, StandardCharsets.UTF_8);
        return switch (question) {
            case "String" -> queues(text);
            case "Integer" -> queues(Integer.valueOf(text));
            case "Long" -> queues(Long.valueOf(text));
            case "body" -> MessageDecoder.decode(ByteBuffer.wrap(input)).getBody();
            case "time" -> MessageClientIDSetter.getNearlyTimeFromID(text).getTime();
            case "trace" -> TraceDataEncoder.decoderFromTraceDataString(text).stream().map(record -> {
                var message = record.getTraceBeans().get(0);
                return record.getTraceType() + " " + record.getGroupName() + " " + message.getMsgId() + " " + message.getKeys() + "\n";
            }).collect(Collectors.joining());
            default -> CompressorFactory.getCompressor(CompressionType.of(question)).compress(input, 5);
        };
    }

    /** The queue that a key gets among 1 to 16. */
    static String queues(Object key) {
        return IntStream.rangeClosed(1, 16).mapToObj(count -> {
            List<MessageQueue> all = IntStream.range(0, count).mapToObj(id -> new MessageQueue("t", "b", id)).toList();
            return new SelectMessageQueueByHash().select(all, null, key).getQueueId() + " ";
        }).collect(Collectors.joining());
    }
}
