package driver;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A KafkaConsumer of one topic. */
final class Consumer implements ConsumerRebalanceListener {
    record Start(String topic, long time) {}

    record Change(boolean gained, List<Integer> partitions, long time) {}

    record Polled(List<Change> changes, List<Entry> records) {}

    private final KafkaConsumer<byte[], byte[]> consumer;
    private List<Change> changes = new ArrayList<>();

    Consumer(Map<String, Object> settings) {
        consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    public synchronized void subscribe(String topic) {
        consumer.subscribe(List.of(topic), this);
    }

    /** Takes partition 0, from its first record at or after a time. */
    public synchronized void assign(Start start) {
        var partition = new TopicPartition(start.topic(), 0);
        consumer.assign(List.of(partition));
        consumer.seek(partition, consumer.offsetsForTimes(Map.of(partition, start.time())).get(partition).offset());
    }

    public synchronized Polled poll() {
        var records = new ArrayList<Entry>();
        consumer.poll(Duration.ofMillis(250)).forEach(got -> records.add(Entry.of(got)));
        var polled = new Polled(changes, records);
        changes = new ArrayList<>();
        return polled;
    }

    public synchronized void commit() {
        consumer.commitSync();
    }

    /** The group's offset in partition 0, or 0. */
    public synchronized long committed(String topic) {
        var partition = new TopicPartition(topic, 0);
        var committed = consumer.committed(Set.of(partition)).get(partition);
        return committed == null ? 0 : committed.offset();
    }

    public synchronized void close() {
        consumer.close();
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        note(true, partitions);
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        note(false, partitions);
    }

    private void note(boolean gained, Collection<TopicPartition> partitions) {
        changes.add(new Change(gained, partitions.stream().map(TopicPartition::partition).toList(), System.currentTimeMillis()));
    }
}
