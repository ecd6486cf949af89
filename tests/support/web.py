"""The demo's loopback web, with a log of what it was asked."""

from trawl.demo.loopback import Response, Web


class LoggedWeb(Web):
    def __init__(self, folder):
        self.requests = []
        self.queries = []
        self.on_query = lambda name, answer: answer  # may change the answer, or drop it with None
        super().__init__(folder)

    def respond(self, request):
        self.requests.append(request)
        return super().respond(request)

    def resolve(self, query):
        name = query.question[0].name.to_text(omit_final_dot=True).lower()
        self.queries.append(name)
        return self.on_query(name, super().resolve(query))

    def asked(self, host):
        return [request for request in self.requests if request.host == host]


def own_name(request):
    """A site whose answer shows whose it is."""
    return Response(200, [("X-Site", request.host)])


def redirect(location, status=302, headers=()):
    return lambda request: Response(status, [("Location", location), *headers])
