package driver;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import org.apache.rocketmq.tools.command.MQAdminStartup;

/** Runs mqadmin's own main, many times in one JVM. It finds its keys under $ROCKETMQ_HOME. */
final class Mqadmin {
    private static final ThreadGroup THREADS = new ThreadGroup("mqadmin");

    /** Returns all that a command line prints, which is how mqadmin reports failure too. */
    public synchronized String run(String[] args) throws Exception {
        // Without an address, it would ask a host on the internet for one.
        if (!List.of(args).contains("-n")) {
            throw new IllegalArgumentException("give -n");
        }
        forgetCommands();
        var printed = new ByteArrayOutputStream();
        PrintStream out = System.out, err = System.err;
        try (var capture = new PrintStream(printed, true, StandardCharsets.UTF_8)) {
            System.setOut(capture);
            System.setErr(capture);
            runBriskly(args);
        } finally {
            System.setOut(out);
            System.setErr(err);
        }
        return printed.toString(StandardCharsets.UTF_8);
    }

    /** At its end, release 5 waits up to 3 s for an idle thread to notice. This wakes that thread. */
    private static void runBriskly(String[] args) throws InterruptedException {
        var command = new Thread(THREADS, () -> MQAdminStartup.main(args));
        command.start();
        for (; command.isAlive(); command.join(20)) {
            if (Arrays.stream(command.getStackTrace()).anyMatch(frame -> frame.getMethodName().equals("shutdown"))) {
                var threads = new Thread[THREADS.activeCount()];
                Arrays.stream(threads, 0, THREADS.enumerate(threads))
                        .filter(thread -> thread.getName().equals("NettyEventExecutor"))
                        .forEach(Thread::interrupt);
            }
        }
    }

    /** Some commands keep the client that they have shut down. Their list's name differs by release. */
    private static void forgetCommands() throws ReflectiveOperationException {
        for (var field : MQAdminStartup.class.getDeclaredFields()) {
            if (field.getType() == List.class) {
                field.setAccessible(true);
                ((List<?>) field.get(null)).clear();
            }
        }
    }
}
