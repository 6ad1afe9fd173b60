import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;

/** Posts a body to a URL on one connection: whole, in chunks, and after "100 Continue". */
public class Post {
    public static void main(String[] arguments) throws Exception {
        var client = HttpClient.newHttpClient();
        var request = HttpRequest.newBuilder(URI.create(arguments[0]));
        var body = BodyPublishers.ofString(arguments[1]);
        for (var each : new HttpRequest[] {
            request.POST(body).build(),
            request.POST(BodyPublishers.fromPublisher(body)).build(),
            request.POST(body).expectContinue(true).build(),
        }) {
            System.out.println(client.send(each, BodyHandlers.ofString()).body());
        }
    }
}
