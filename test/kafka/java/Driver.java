package driver;

import driver.Calls.Config;
import java.util.HashMap;
import java.util.Map;

/** Makes the objects of kafka-clients, kafka-tools and spring-kafka. */
final class Driver {
    Driver() {
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "warn");
    }

    public Producer producer(Config config) {
        return new Producer(settings(config));
    }

    public Consumer consumer(Config config) {
        return new Consumer(settings(config));
    }

    public Tools tools(Config config) {
        return new Tools(config.nameServer());
    }

    public Spring spring(Config config) {
        return new Spring(settings(config), config.group());
    }

    private static Map<String, Object> settings(Config config) {
        var settings = new HashMap<String, Object>(config.settings());
        settings.put("bootstrap.servers", config.nameServer());
        return settings;
    }
}
