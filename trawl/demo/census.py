"""The demo's census: two hundred made-up domains, a few of them with something to say."""

import itertools
import json
import random
from email.utils import formatdate
from importlib.resources import files

from trawl.core.store import series
from trawl.demo.context import Demo
from trawl.demo.loopback import Request, Response, Site, Web
from trawl.operations import control

RUN, SERIES = "demo-census", "demo-nightly"
Headers = list[tuple[str, str]]


def show(demo: Demo) -> None:
    domains = populate(demo.web)
    listing = demo.scratch / "domains.csv"
    listing.write_text("Rank,Domain\n" + "".join(f"{rank},{name}\n" for rank, name in enumerate(domains, 1)))
    flags = demo.web.census_flags
    demo.trawl("head", "oracle.test", "--times", "6", unshown=flags)
    demo.trawl("census", str(listing), "--name", RUN, unshown=[*flags, "--fresh", "--workers", "2"])
    _show_two_nights(demo)
    demo.say("")
    demo.say("The demo's runs stay for you to explore: `trawl status` lists them. Here is what the census found.")
    demo.trawl("find", RUN, "tech:nginx grade:F -header:strict-transport-security", "--top", "5")
    demo.trawl("show", RUN, "kindly-forum.test")  # the first of those
    demo.trawl("analyze", RUN, "secrets")
    demo.trawl("analyze", RUN, "eggs", "--top", "10")
    demo.trawl("report", RUN, unshown=["-o", str(demo.session.store.settings.home / f"{RUN}.html")])
    demo.say("")
    demo.say(f"To explore all of it in a browser, run `trawl serve` and open http://127.0.0.1:8002/runs/{RUN}")


def _show_two_nights(demo: Demo) -> None:
    """Five sites are watched. Every answer has a new date and new ids, and three sites really change."""
    nights = json.loads(files(__package__).joinpath("nights.json").read_text("utf-8"))
    listing, store = demo.scratch / "ours.txt", demo.session.store
    listing.write_text("".join(f"{host}\n" for host in nights["first"]))
    for earlier in series.members(store, SERIES):
        control.delete(store, earlier)
    for night, sites in nights.items():
        for host, headers in sites.items():
            demo.web.add(host, _site(headers))
        demo.say("")
        demo.say(f"The {night} night of a series:")
        demo.trawl("census", str(listing), "--series", SERIES, unshown=[*demo.web.census_flags, "--workers", "1"])
    demo.trawl("changes", SERIES)
    demo.trawl("analyze", SERIES, "trend", "--topic", "adoption")
    demo.say("`trawl schedule add` has the fleet do this every night, and send you those rows.")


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


def _site(headers: Headers) -> Site:
    def respond(_request: Request) -> Response:
        common = [("Date", formatdate(usegmt=True)), ("Content-Type", "text/html; charset=utf-8")]
        return Response(
            200, common + [(name, value.replace("{id}", random.randbytes(8).hex())) for name, value in headers]
        )

    return respond
