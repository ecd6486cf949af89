"""The demo's spider: a made-up almanac with a menu, a few favourite pages, and faults for the audit to find."""

import json
import random
from importlib.resources import files

from trawl.demo.loopback import Response, Web

HOST = "almanac.test"


def populate(web: Web) -> str:
    """Add the site to the web, and return its address."""
    plan = json.loads(files(__package__).joinpath("spider.json").read_text("utf-8"))
    chance = random.Random(1)
    menu = ["/", *(f"/{section}/" for section in plan["sections"])]

    def page(title: str, links: list[str]) -> Response:
        anchors = "".join(f'<a href="{link}">{link}</a> ' for link in [*menu, *links])
        head = f'<title>{title} | {plan["name"]}</title><meta name="description" content="On {title.lower()}.">'
        text = f"<!doctype html>{head}{plan['template']}<h1>{title}</h1>{anchors}{plan['faults'].get(title, '')}"
        return Response(200, [("Content-Type", "text/html; charset=utf-8")], text.encode())

    pages = {"/": page("Home", []), plan["orphan"]: page("Stargazy pie", [])}
    for section, titles in plan["sections"].items():
        paths = [f"/{section}/{title.lower().replace(' ', '-')}" for title in titles]
        pages[f"/{section}/"] = page(section.capitalize(), paths)
        for path, title in zip(paths, titles, strict=True):
            links = [chance.choice(paths), *chance.sample(plan["favourites"], chance.randrange(2))]
            pages[path] = page(title, links)
    listed = "".join(f"<url><loc>{web.url(HOST, path)}</loc></url>" for path in pages)
    pages["/sitemap.xml"] = Response(200, [("Content-Type", "application/xml")], f"<urlset>{listed}</urlset>".encode())
    pages |= {path: Response(301, [("Location", target)]) for path, target in plan["redirects"].items()}
    pages["/almanac.css"] = Response(200, [("Content-Type", "text/css")], plan["style"].encode())
    web.add(HOST, lambda request: pages.get(request.path, Response(404)))
    return web.url(HOST)
