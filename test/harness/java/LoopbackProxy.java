import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import org.apache.rocketmq.common.utils.StartAndShutdown;
import org.apache.rocketmq.proxy.ProxyStartup;
import org.apache.rocketmq.proxy.config.ConfigurationManager;
import org.apache.rocketmq.proxy.grpc.GrpcServer;
import org.apache.rocketmq.proxy.grpc.GrpcServerBuilder;
import org.apache.rocketmq.proxy.grpc.v2.GrpcMessagingApplication;
import org.apache.rocketmq.proxy.processor.MessagingProcessor;
import org.apache.rocketmq.proxy.service.cert.TlsCertificateManager;

/**
 * Starts RocketMQ's proxy with its broker in the same process, from the proxy's own parts.
 * The stock launcher listens on every interface, and has no setting for that.
 * The arguments are -c and the broker's settings file.
 */
public class LoopbackProxy extends ProxyStartup {
    public static void main(String[] args) {
        try {
            serve(args[1]);
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    private static void serve(String brokerSettings) throws Exception {
        initConfiguration(parseCommandLineArgument(new String[] {"-pm", "local", "-bc", brokerSettings, "-pc", System.getProperty("proxy.settings")}));
        initThreadPoolMonitor();
        MessagingProcessor processor = createMessagingProcessor();
        GrpcMessagingApplication application = GrpcMessagingApplication.create(processor);

        int port = ConfigurationManager.getProxyConfig().getGrpcServerPort();
        GrpcServerBuilder builder = GrpcServerBuilder.newBuilder(createServerExecutor(), port, new TlsCertificateManager());
        NettyServerBuilder netty = (NettyServerBuilder) field(GrpcServerBuilder.class, "serverBuilder", builder);
        ((List<?>) field(NettyServerBuilder.class, "listenAddresses", netty)).clear();
        netty.addListenAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), port));
        GrpcServer server = builder.addService(application).configInterceptor().build();

        ((StartAndShutdown) field(ProxyStartup.class, "PROXY_START_AND_SHUTDOWN", null)).start();
        application.start();
        server.start();
        System.out.println("proxy boot success");
        Thread.currentThread().join();
    }

    private static Object field(Class<?> type, String name, Object of) throws ReflectiveOperationException {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field.get(of);
    }
}
