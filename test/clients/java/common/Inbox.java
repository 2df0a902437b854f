package driver;

import driver.Calls.Config;
import driver.Calls.Delivery;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** Keeps what a listener is given until it is polled. */
final class Inbox {
    static final long SUSPEND_MILLIS = 50;

    private final BlockingQueue<Delivery> deliveries = new LinkedBlockingQueue<>();
    private final Set<String> suspendOn = ConcurrentHashMap.newKeySet();
    private final List<String> failOn;

    Inbox(Config config) {
        suspendOn.addAll(config.suspendOn());
        failOn = config.failOn();
    }

    /** Records a delivery, and returns false if the listener should fail. */
    boolean accept(Delivery delivery) {
        deliveries.add(delivery);
        String body = delivery.message().body();
        return !suspendOn.remove(body) && !failOn.contains(body);
    }

    List<Delivery> poll() throws InterruptedException {
        var polled = new ArrayList<Delivery>();
        Delivery first = deliveries.poll(Calls.POLL_WAIT_MILLIS, TimeUnit.MILLISECONDS);
        if (first != null) {
            polled.add(first);
            deliveries.drainTo(polled);
        }
        return polled;
    }
}
