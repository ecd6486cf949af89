"""A small single-page app: one shell, and a lazy chunk for each route."""

import json

from tests.sites.support import HTML
from trawl.demo.loopback import Response

SHELL = '<!doctype html><title>App</title><div id="root"></div><script type="module" src="/main.js"></script>'
MAIN = """
const chunk = location.pathname.split("/")[1] || "home";
const { view } = await import(`/chunks/${chunk}.js`);
document.getElementById("root").innerHTML = `<nav><a href="/">Home</a></nav><main>${await view()}</main>`;
document.title = document.querySelector("h1").textContent;
"""
CHUNKS = {
    "home": """`<h1>Welcome</h1><a href="/posts">Posts</a>`""",
    "posts": """{
        const id = location.pathname.split("/")[2];
        const data = await (await fetch(`/api/${id ?? "all"}.json`, {headers: {Accept: "application/json"}})).json();
        if (!id) return "<h1>Posts</h1>" + data.map((id) => `<a href="/posts/${id}">${id}</a>`).join("");
        return `<article><h1>${data.title}</h1><p>${data.text}</p><img src="/img/${id}.svg"></article>`;
    }""",
}
POSTS = {
    "tides": {"title": "How tides work", "text": "The moon pulls at the sea, and the sea follows it. " * 12},
    "winds": {"title": "Why winds blow", "text": "Warm air rises, and cold air flows in beneath it. " * 12},
}
ROUTES = ["/", "/posts", "/posts/tides", "/posts/winds"]


def document(markup, *headers):
    return Response(200, [HTML, *headers], markup.encode())


def script(source, *headers):
    return Response(200, [("Content-Type", "text/javascript"), *headers], source.encode())


def data(value, *headers):
    return Response(200, [("Content-Type", "application/json"), *headers], json.dumps(value).encode())


def running(source, markup="", *headers):
    """A page that runs `source`, in which `link(path)` adds a link."""
    link = 'const link = (href) => document.body.append(Object.assign(document.createElement("a"), {href}));'
    return document(
        f'<!doctype html><a href="#">Top</a>{markup}<script type="module">{link}{source}</script>', *headers
    )


def files(*headers):
    picture = b'<svg xmlns="http://www.w3.org/2000/svg"/>'
    return {
        **dict.fromkeys(ROUTES, document(SHELL, *headers)),
        "/main.js": script(MAIN, *headers),
        **{
            f"/chunks/{n}.js": script(f"export const view = async () => {view}", *headers) for n, view in CHUNKS.items()
        },
        "/api/all.json": data(list(POSTS), *headers),
        **{f"/api/{name}.json": data(post, *headers) for name, post in POSTS.items()},
        **{f"/img/{name}.svg": Response(200, [("Content-Type", "image/svg+xml"), *headers], picture) for name in POSTS},
    }
