package driver;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.config.TopicBuilder;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaAdmin;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.messaging.handler.annotation.Header;

/** An application that declares a topic, sends to it and listens to it in a group of the same name. */
final class Spring {
    @EnableKafka
    public static final class Listener {
        private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();
        private final String name;

        Listener(String name) {
            this.name = name;
        }

        public String getName() {
            return name;
        }

        @KafkaListener(topics = "#{__listener.name}", groupId = "#{__listener.name}", concurrency = "2")
        public void listen(String value, @Header(KafkaHeaders.RECEIVED_KEY) String key) {
            heard.add(key + "=" + value);
        }
    }

    private final AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();
    private final Listener listener;
    private final KafkaTemplate<String, String> template;

    Spring(Map<String, Object> settings, String name) {
        listener = new Listener(name);
        var producers = new DefaultKafkaProducerFactory<>(settings, new StringSerializer(), new StringSerializer());
        template = new KafkaTemplate<>(producers);
        var containers = new ConcurrentKafkaListenerContainerFactory<String, String>();
        containers.setConsumerFactory(new DefaultKafkaConsumerFactory<>(settings, new StringDeserializer(), new StringDeserializer()));

        context.registerBean(KafkaAdmin.class, () -> new KafkaAdmin(settings));
        context.registerBean(NewTopic.class, () -> TopicBuilder.name(name).partitions(6).build());
        context.registerBean(DefaultKafkaProducerFactory.class, () -> producers);
        context.registerBean("kafkaListenerContainerFactory", ConcurrentKafkaListenerContainerFactory.class, () -> containers);
        context.registerBean(Listener.class, () -> listener);
        context.refresh();
    }

    public void send(Map<String, String> values) {
        values.forEach((key, value) -> template.send(listener.name, key, value).join());
    }

    public List<String> heard() {
        var heard = new ArrayList<String>();
        listener.heard.drainTo(heard);
        return heard;
    }

    public void close() {
        context.close();
    }
}
