import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.locks.LockSupport;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;

/** A member as member.go describes it, on Apache's Java client. Arguments: name server, name, nanoseconds of work. */
public final class Member {
    public static void main(String[] args) throws Exception {
        var report = System.out;
        System.setOut(System.err); // The client prints to it.
        long work = Long.parseLong(args[2]);

        var consumer = new DefaultMQPushConsumer(args[1]);
        consumer.setNamesrvAddr(args[0]);
        consumer.setMqClientApiTimeout(60_000); // Its first request loads classes, and may fail the start on a busy machine.
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(args[1], "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            for (var message : messages) {
                LockSupport.parkNanos(work);
                report.println(new String(message.getBody(), StandardCharsets.UTF_8));
            }
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
        report.println("ready");
        System.in.transferTo(OutputStream.nullOutputStream());
        consumer.shutdown();
        Runtime.getRuntime().halt(0); // The client leaves threads behind.
    }
}
