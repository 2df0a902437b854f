package driver;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;

/** Serves JSON-RPC 1.0 on the standard streams, by calling the public methods of named objects. */
public final class Server {
    private record Request(long id, String method, List<JsonElement> params) {}

    private record Response(long id, Object result, String error) {}

    private static final Gson GSON = new Gson();

    private final Map<String, Object> objects = new ConcurrentHashMap<>(Map.of("Driver", new Driver()));

    public static void main(String[] args) {
        var responses = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err); // Clients print to it.
        var server = new Server();
        var threads = Executors.newCachedThreadPool();
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines()
                .map(line -> GSON.fromJson(line, Request.class))
                .forEach(request -> threads.execute(() -> responses.println(GSON.toJson(server.answer(request)))));
        Runtime.getRuntime().halt(0); // Clients leave threads behind.
    }

    private Response answer(Request request) {
        try {
            return new Response(request.id(), call(request), null);
        } catch (InvocationTargetException e) {
            return new Response(request.id(), null, describe(e.getCause()));
        } catch (ReflectiveOperationException | RuntimeException e) {
            return new Response(request.id(), null, describe(e));
        }
    }

    private Object call(Request request) throws ReflectiveOperationException {
        String[] names = request.method().split("\\.");
        Object target = objects.get(names[0]);
        Method method = Arrays.stream(target.getClass().getMethods())
                .filter(candidate -> candidate.getName().equalsIgnoreCase(names[1]))
                .findFirst()
                .orElseThrow(() -> new NoSuchMethodException(request.method()));
        Object[] arguments = Arrays.stream(method.getParameterTypes())
                .map(type -> GSON.fromJson(request.params().get(0), type))
                .toArray();
        Object result = method.invoke(target, arguments);
        if (target instanceof Driver) {
            objects.put(((Calls.Config) arguments[0]).name(), result);
            return Map.of();
        }
        return result == null ? Map.of() : result; // The caller takes a null result for an error.
    }

    /** Clients wrap the broker's remark in exceptions of their own, so every cause counts. */
    private static String describe(Throwable failure) {
        return failure.getCause() == null ? failure.toString() : failure + "\ncaused by " + describe(failure.getCause());
    }
}
