package driver;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.rocketmq.tools.command.MQAdminStartup;

/** Runs mqadmin's own main, many times in one JVM. It finds its keys under $ROCKETMQ_HOME. */
final class Mqadmin {
    /** Returns all that a command line prints, which is how mqadmin reports failure too. */
    public synchronized String run(String[] args) throws ReflectiveOperationException {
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
            MQAdminStartup.main(args);
        } finally {
            System.setOut(out);
            System.setErr(err);
        }
        return printed.toString(StandardCharsets.UTF_8);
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
