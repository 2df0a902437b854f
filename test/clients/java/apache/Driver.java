package driver;

import driver.Calls.Config;

/** Opens Apache's Java clients. What differs between 4.9 and 5 is in Release. */
final class Driver {
    public Producer openProducer(Config config) throws Exception {
        return new Producer(config);
    }

    public PushConsumer openPushConsumer(Config config) throws Exception {
        return new PushConsumer(config);
    }

    public LitePullConsumer openLitePullConsumer(Config config) throws Exception {
        return new LitePullConsumer(config);
    }

    public PullConsumer openPullConsumer(Config config) throws Exception {
        return new PullConsumer(config);
    }

    public Admin openAdmin(Config config) throws Exception {
        return new Admin(config);
    }

    public Mqadmin openMqadmin(Config config) {
        return new Mqadmin();
    }
}
