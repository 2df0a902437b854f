package driver;

import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;

/** A Kafka record, with its bytes in Base64. A time of 0 is left to the producer. */
record Entry(int partition, long offset, long time, String key, String value, List<Header> headers) {
    record Header(String name, String value) {}

    static Entry of(ConsumerRecord<byte[], byte[]> got) {
        var headers = Arrays.stream(got.headers().toArray()).map(h -> new Header(h.key(), encode(h.value()))).toList();
        return new Entry(
                got.partition(), got.offset(), got.timestamp(), encode(got.key()), encode(got.value()),
                headers.isEmpty() ? null : headers);
    }

    ProducerRecord<byte[], byte[]> to(String topic) {
        var made = new ProducerRecord<>(topic, null, time == 0 ? null : time, decode(key), decode(value));
        if (headers != null) {
            headers.forEach(header -> made.headers().add(header.name(), decode(header.value())));
        }
        return made;
    }

    private static String encode(byte[] bytes) {
        return bytes == null ? null : Base64.getEncoder().encodeToString(bytes);
    }

    private static byte[] decode(String text) {
        return text == null ? null : Base64.getDecoder().decode(text);
    }
}
