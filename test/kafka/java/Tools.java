package driver;

import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.kafka.common.utils.internals.Exit;

/** Calls the main methods that Kafka's scripts call, side by side in this JVM. */
final class Tools {
    record Run(String tool, List<String> args) {}

    record Ran(int status, String output) {}

    /** What the calling thread's tool has done. A tool may catch the throw that stands for its exit. */
    private static final class Effects {
        final ByteArrayOutputStream output = new ByteArrayOutputStream();
        Integer status;
    }

    private static final ThreadLocal<Effects> EFFECTS = new ThreadLocal<>();

    static {
        var log = System.err;
        var routed = new PrintStream(new OutputStream() {
            @Override
            public void write(int b) {
                var effects = EFFECTS.get();
                if (effects == null) {
                    log.write(b);
                } else if (effects.status == null) {
                    effects.output.write(b);
                }
            }
        });
        System.setOut(routed);
        System.setErr(routed);
        Exit.setExitProcedure((status, message) -> {
            var effects = EFFECTS.get();
            effects.status = Objects.requireNonNullElse(effects.status, status);
            throw new IllegalStateException("the tool has exited");
        });
    }

    private final String bootstrap;

    Tools(String bootstrap) {
        this.bootstrap = bootstrap;
    }

    public Ran run(Run call) throws ReflectiveOperationException {
        var effects = new Effects();
        var args = Stream.concat(Stream.of("--bootstrap-server", bootstrap), call.args().stream()).toArray(String[]::new);
        EFFECTS.set(effects);
        try {
            Class.forName("org.apache.kafka.tools." + call.tool()).getMethod("main", String[].class).invoke(null, (Object) args);
        } catch (InvocationTargetException e) {
            if (effects.status == null) {
                throw e;
            }
        } finally {
            EFFECTS.remove();
        }
        return new Ran(Objects.requireNonNullElse(effects.status, 0), effects.output.toString(StandardCharsets.UTF_8));
    }
}
