package driver;

import apache.rocketmq.v2.MQDomain;
import apache.rocketmq.v2.MQService;
import driver.Calls.Config;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.StaticSessionCredentialsProvider;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.FilterExpressionType;

/** Makes the objects of rocketmq-client-java. */
final class Driver {
    static final ClientServiceProvider PROVIDER = ClientServiceProvider.loadService();

    /** The schema that the client was built from. */
    static final class Schema {
        public List<String> files() {
            return Stream.of(MQDomain.getDescriptor(), MQService.getDescriptor())
                    .map(file -> Base64.getEncoder().encodeToString(file.toProto().toByteArray()))
                    .toList();
        }
    }

    public Schema schema(Config config) {
        return new Schema();
    }

    public Sender producer(Config config) throws ClientException {
        return new Sender(config);
    }

    public Simple simple(Config config) throws ClientException {
        return new Simple(config);
    }

    public Push push(Config config) throws ClientException {
        return new Push(config);
    }

    static ClientConfiguration connection(Config config) {
        var builder = ClientConfiguration.newBuilder().setEndpoints(config.nameServer());
        if (isSet(config.namespace())) {
            builder.setNamespace(config.namespace());
        }
        if (isSet(config.accessKey())) {
            builder.setCredentialProvider(new StaticSessionCredentialsProvider(config.accessKey(), config.secretKey()));
        }
        return builder.build();
    }

    static Map<String, FilterExpression> filters(Config config) {
        var type = config.sql() ? FilterExpressionType.SQL92 : FilterExpressionType.TAG;
        return config.subscriptions().entrySet().stream()
                .collect(Collectors.toMap(Map.Entry::getKey, entry -> new FilterExpression(entry.getValue(), type)));
    }

    static boolean isSet(String text) {
        return text != null && !text.isEmpty();
    }
}
