package driver;

import driver.Calls.Config;
import driver.Calls.Delivery;
import driver.Calls.Group;
import driver.Calls.Query;
import driver.Calls.Topic;
import java.util.List;
import java.util.Set;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.constant.PermName;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;
import org.apache.rocketmq.tools.command.CommandUtil;

/** The class behind mqadmin, used as its subcommands use it. */
final class Admin {
    static final String CLUSTER = "DefaultCluster";
    static final int MAX_RESULTS = 32;

    private static final long TIMEOUT_MILLIS = 5000;

    private final DefaultMQAdminExt client;

    Admin(Config config) throws Exception {
        client = Convert.configured(new DefaultMQAdminExt(Convert.signer(config)), config);
        client.start();
    }

    private String broker() throws Exception {
        return CommandUtil.fetchMasterAddrByClusterName(client, CLUSTER).iterator().next();
    }

    public void putTopic(Topic topic) throws Exception {
        client.createAndUpdateTopicConfig(broker(),
                new TopicConfig(topic.name(), topic.queues(), topic.queues(), PermName.PERM_READ | PermName.PERM_WRITE));
    }

    public void deleteTopic(String name) throws Exception {
        client.deleteTopicInBroker(Set.of(broker()), name);
        client.deleteTopicInNameServer(Set.of(client.getNamesrvAddr()), name, CLUSTER);
    }

    public Set<String> topics() throws Exception {
        return client.fetchAllTopicList().getTopicList();
    }

    public int queueCount(String topic) throws Exception {
        return client.examineTopicRouteInfo(topic).getQueueDatas().get(0).getWriteQueueNums();
    }

    public void putGroup(Group group) throws Exception {
        var settings = Release.groupSettings(group);
        settings.setGroupName(group.name());
        settings.setRetryMaxTimes(group.retryLimit());
        client.createAndUpdateSubscriptionGroupConfig(broker(), settings);
    }

    public void deleteGroup(String name) throws Exception {
        client.deleteSubscriptionGroup(broker(), name, true);
    }

    public List<Group> groups() throws Exception {
        return client.getAllSubscriptionGroup(broker(), TIMEOUT_MILLIS).getSubscriptionGroupTable().values().stream()
                .map(settings -> new Group(settings.getGroupName(), settings.getRetryMaxTimes(), null))
                .toList();
    }

    public List<Delivery> find(Query query) throws Exception {
        if (query.offsetId() != null) {
            return List.of(Convert.delivery(client.viewMessage(query.topic(), query.offsetId())));
        }
        // viewMessage takes a unique id too, but first dials whatever address its bytes spell.
        var found = query.id() != null
                ? Release.findById(client, query)
                : client.queryMessage(query.topic(), query.key(), MAX_RESULTS, 0, Long.MAX_VALUE);
        return Convert.deliveries(found.getMessageList());
    }

    public void close() {
        client.shutdown();
    }
}
