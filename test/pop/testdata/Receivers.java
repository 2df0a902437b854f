import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageRequestMode;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** Three classic push consumers in POP mode, which print what they get until their input ends. */
public class Receivers {
    public static void main(String[] args) throws Exception {
        String nameServer = args[0], broker = args[1];
        DefaultMQAdminExt admin = new DefaultMQAdminExt();
        admin.setNamesrvAddr(nameServer);
        admin.start();
        admin.setMessageRequestMode(broker, "orders", "billing", MessageRequestMode.POP, 0, 60_000);
        admin.shutdown();

        for (String name : new String[] {"a", "b", "c"}) {
            DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("billing");
            consumer.setNamesrvAddr(nameServer);
            consumer.setInstanceName(name);
            consumer.setMqClientApiTimeout(60_000); // Its first request loads classes, which is slow on a busy machine.
            consumer.setClientRebalance(false);
            consumer.setPopInvisibleTime(300_000);
            consumer.subscribe("orders", "wanted");
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
                MessageExt m = messages.get(0);
                String body = new String(m.getBody()), way = m.getProperty("POP_CK") == null ? "pulled" : "received";
                System.out.printf("> %s %s %d by %s%n", way, body, m.getReconsumeTimes(), name);
                return body.equals("poison") ? ConsumeConcurrentlyStatus.RECONSUME_LATER : ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
            });
            consumer.start();
        }
        System.in.read();
        System.exit(0);
    }
}
