// The sound loop as a service on the JVM, with no tools. With FLAW=hang it never gives up on a request.

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;

public class Service {
  static final HttpClient CLIENT = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  static byte[] ask(byte[] body) throws InterruptedException {
    var request = HttpRequest.newBuilder(URI.create(System.getenv("OPENAI_BASE_URL") + "/chat/completions"))
        .header("authorization", "Bearer " + System.getenv("OPENAI_API_KEY"))
        .header("content-type", "application/json")
        .POST(HttpRequest.BodyPublishers.ofByteArray(body));
    if (!"hang".equals(System.getenv("FLAW"))) request.timeout(Duration.ofSeconds(90));
    for (int attempt = 0; attempt < 3; attempt++) {
      long hint = 0;
      try {
        var response = CLIENT.send(request.build(), HttpResponse.BodyHandlers.ofByteArray());
        if (response.statusCode() == 200) return response.body();
        hint = response.headers().firstValueAsLong("retry-after").orElse(0);
      } catch (IOException error) {
        System.err.println(error);
      }
      if (attempt < 2) Thread.sleep(1000 * Math.max(hint, 1L << attempt));
    }
    return null;
  }

  public static void main(String[] arguments) throws IOException {
    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(System.getenv("PORT"))), 0);
    server.createContext("/", exchange -> {
      try (exchange) {
        byte[] answer = ask(exchange.getRequestBody().readAllBytes());
        exchange.sendResponseHeaders(answer == null ? 502 : 200, answer == null ? -1 : answer.length);
        if (answer != null) exchange.getResponseBody().write(answer);
      } catch (InterruptedException error) {
        throw new IOException(error);
      }
    });
    server.start();
  }
}
