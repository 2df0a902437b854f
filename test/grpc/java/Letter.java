package driver;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.apis.message.Message;
import org.apache.rocketmq.client.apis.message.MessageView;

/** A message, to be sent or as it was received. */
record Letter(
        String id, String topic, String body, String tag, List<String> keys, Map<String, String> properties,
        String group, long deliverAt, int attempt) {
    static Letter of(MessageView view) {
        return new Letter(
                view.getMessageId().toString(), view.getTopic(), StandardCharsets.UTF_8.decode(view.getBody()).toString(),
                view.getTag().orElse(""), List.copyOf(view.getKeys()), view.getProperties(),
                view.getMessageGroup().orElse(""), view.getDeliveryTimestamp().orElse(0L), view.getDeliveryAttempt());
    }

    Message toMessage() {
        var builder = Driver.PROVIDER.newMessageBuilder().setTopic(topic).setBody(body.getBytes(StandardCharsets.UTF_8));
        if (tag != null) {
            builder.setTag(tag);
        }
        if (keys != null) {
            builder.setKeys(keys.toArray(String[]::new));
        }
        if (properties != null) {
            properties.forEach(builder::addProperty);
        }
        if (group != null) {
            builder.setMessageGroup(group);
        }
        if (deliverAt != 0) {
            builder.setDeliveryTimestamp(deliverAt);
        }
        return builder.build();
    }
}
