"""The demo's census: two hundred made-up domains, a few of them with something to say."""

import itertools
import json
import random
from email.utils import formatdate
from importlib.resources import files

from trawl.demo.loopback import Request, Response, Site, Web

Headers = list[tuple[str, str]]


def populate(web: Web) -> list[str]:
    """Add the sites to the web, and return the list of their domains."""
    plan = json.loads(files(__package__).joinpath("census.json").read_text("utf-8"))
    chance = random.Random(1)
    plain = [f"{first}-{second}.test" for first, second in itertools.product(*plan["name_parts"])]
    for host in plain:
        web.add(host, _site(chance.choice(plan["stacks"]) + chance.sample(plan["policies"], chance.randrange(4))))
    for host, headers in plan["characters"].items():
        web.add(host, _site(chance.choice(plan["stacks"])[1:] + headers))
    fortunes = itertools.cycle(plan["fortunes"])
    web.add("oracle.test", lambda _: Response(200, [("Server", "nginx"), ("X-Fortune", next(fortunes))]))

    for host in plain[:30]:
        web.add(f"www.{host}", web.sites[host])
        web.add(host, lambda request: Response(301, [("Location", f"https://www.{request.host}/")]))
    for host in plain[30:36]:
        web.certificates[host] = None
    for host in plain[36:39]:
        web.certificates[host] = web.context(web.authority.issue_cert("someone-else.test"))
    for host in plain[39:47]:
        del web.addresses[host]
    web.add(plain[47], lambda _: b"SSH-2.0-OpenSSH_9.2\r\n")
    web.add(plain[48], lambda _: Response(403, [("Server", "cloudflare"), ("cf-mitigated", "challenge")]))
    domains = [*plain, *plan["characters"], "oracle.test"]
    chance.shuffle(domains)
    return domains


def populate_watched(web: Web) -> list[str]:
    """Add five sites, and return their names. Each answer has a new date and ids, and three change after one visit."""
    nights = json.loads(files(__package__).joinpath("nights.json").read_text("utf-8"))
    for host, headers in nights["first"].items():
        web.add(host, _changing(_site(headers), _site(nights["second"].get(host, headers))))
    return list(nights["first"])


def _changing(first: Site, later: Site) -> Site:
    answers = itertools.chain([first], itertools.repeat(later))
    return lambda request: next(answers)(request)


def _site(headers: Headers) -> Site:
    def respond(_request: Request) -> Response:
        common = [("Date", formatdate(usegmt=True)), ("Content-Type", "text/html; charset=utf-8")]
        return Response(
            200, common + [(name, value.replace("{id}", random.randbytes(8).hex())) for name, value in headers]
        )

    return respond
