package driver;

import driver.Calls.Config;

/** Opens Aliyun's ONS clients, through their public interfaces only. */
final class Driver {
    public Producer openProducer(Config config) {
        return new Producer(config);
    }

    public PushConsumer openPushConsumer(Config config) {
        return new PushConsumer(config);
    }

    public LitePullConsumer openLitePullConsumer(Config config) {
        return new LitePullConsumer(config);
    }
}
