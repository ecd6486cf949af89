"use strict";

// A site's words only ever go into textContent.
(() => {
  const MAX_LISTED = 100;
  const MAX_LABELS = 28; // at the first zoom; more appear as there is room
  const MAX_LABEL_LENGTH = 28;
  const panel = document.getElementById("site-graph");
  const part = (selector) => panel.querySelector(selector);
  const svg = part("svg");
  const search = part("input[type=search]");
  const everyLink = part("input[type=checkbox]");

  function element(name, parent, className = "", text = "") {
    const made = parent instanceof SVGElement ? document.createElementNS(svg.namespaceURI, name) : document.createElement(name);
    made.setAttribute("class", className);
    made.textContent = text;
    return parent.appendChild(made);
  }

  // A title without the part that many share, which is the site's name.
  function shortNames(pages) {
    const parts = pages.map((page) => (page.title ?? "").split(/\s+[|·•—–»:-]+\s+/));
    const uses = new Map();
    for (const text of parts.flatMap((each) => [...new Set(each)])) uses.set(text, (uses.get(text) ?? 0) + 1);
    return pages.map((page, place) => {
      const own = parts[place].find((text) => text && uses.get(text) <= Math.max(2, pages.length / 5));
      return own ?? page.url.replace(/^https?:\/\/[^/]*/, "");
    });
  }

  const { groups } = Trawl.data;
  const names = shortNames(Trawl.data.pages);
  const pages = Trawl.data.pages.map((page, place) => ({ ...page, name: names[place], inward: [], outward: [] }));
  const nodes = []; // the pages that are drawn
  const links = [];
  const outline = [];
  const top = pages.filter((page) => !page.to);
  const mean = top.reduce((sum, page) => sum + page.rank, 0) / top.length;
  const unit = Math.min(9 / Math.sqrt(mean), 34 / Math.sqrt(top[0].rank));

  function addNode(node) {
    if (node.circle) return;
    nodes.push(node);
    node.radius = Math.max(3, unit * Math.sqrt(node.rank));
    node.circle = element("circle", part(".nodes"), `group-${node.group}`);
    node.circle.setAttribute("r", node.radius);
    node.circle.dataset.url = node.url;
    element("title", node.circle, "", `${node.title ?? ""}\n${node.url}`.trim());
    const letters = [...node.name];
    const label = letters.length > MAX_LABEL_LENGTH ? `${letters.slice(0, MAX_LABEL_LENGTH - 1).join("")}…` : node.name;
    node.label = element("text", part(".labels"), "", label);
  }

  function addLink(source, target, drawn) {
    if (source.outward.includes(target)) return;
    source.outward.push(target);
    target.inward.push(source);
    links.push({ source, target });
    if (drawn) outline.push(links.at(-1));
  }

  function arrange() {
    for (const node of nodes) node.width ??= node.label.getComputedTextLength();
    layout = new ForceLayout(nodes, outline, Math.sqrt(svg.clientWidth / svg.clientHeight) || 1);
    while (!layout.settled) layout.step();
    fit();
  }

  // A page beyond the top is drawn, with its neighbours, once it is chosen.
  function bringIn(node) {
    const known = links.length + nodes.length;
    for (const each of [node, ...[...node.to, ...node.from].map((place) => pages[place])]) addNode(each);
    for (const place of node.to) addLink(node, pages[place], true);
    for (const place of node.from) addLink(pages[place], node, true);
    if (links.length + nodes.length > known) arrange();
  }

  let layout;
  const view = { x: 0, y: 0, scale: 1, fitted: 1 };
  let chosen = null;
  let lit = nodes;
  let animating = false;

  const lines = (some) =>
    some.map(({ source: a, target: b }) => `M${a.x.toFixed(1)} ${a.y.toFixed(1)}L${b.x.toFixed(1)} ${b.y.toFixed(1)}`).join("");

  function draw() {
    part(".world").setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
    part(".links").setAttribute("d", lines(everyLink.checked ? links : outline));
    part("path.inward").setAttribute("d", lines(links.filter((link) => link.target === chosen)));
    part("path.outward").setAttribute("d", lines(links.filter((link) => link.source === chosen)));
    for (const node of nodes) {
      node.circle.setAttribute("cx", node.x);
      node.circle.setAttribute("cy", node.y);
      node.label.style.display = "none";
    }
    drawLabels();
  }

  // The best pages first, and none over another.
  function drawLabels() {
    const placed = [];
    const most = MAX_LABELS * Math.max(1, view.scale / view.fitted);
    const { clientWidth: width, clientHeight: height } = svg;
    for (const node of lit) {
      const middle = view.x + node.x * view.scale;
      const x = Math.min(Math.max(middle, node.width / 2 + 2), width - node.width / 2 - 2);
      const y = view.y + (node.y + node.radius) * view.scale + 13;
      const clash = placed.some((at) => Math.abs(at.x - x) < (at.width + node.width) / 2 + 8 && Math.abs(at.y - y) < 18);
      if (clash || placed.length >= most || middle < 0 || middle > width || y < 0 || y > height) continue;
      placed.push({ x, y, width: node.width });
      node.label.setAttribute("x", x);
      node.label.setAttribute("y", y);
      node.label.style.display = "";
    }
  }

  function fit() {
    const span = (axis) => [
      Math.min(...nodes.map((node) => node[axis] - node.radius)),
      Math.max(...nodes.map((node) => node[axis] + node.radius)),
    ];
    const [[left, right], [top, bottom]] = [span("x"), span("y")];
    view.scale = view.fitted = Math.min(2, (svg.clientWidth - 50) / (right - left), (svg.clientHeight - 50) / (bottom - top));
    centre((left + right) / 2, (top + bottom) / 2);
  }

  function centre(x, y) {
    view.x = svg.clientWidth / 2 - x * view.scale;
    view.y = svg.clientHeight / 2 - y * view.scale;
    draw();
  }

  function zoom(factor, x = svg.clientWidth / 2, y = svg.clientHeight / 2) {
    const scale = Math.min(Math.max(view.scale * factor, view.fitted / 3), view.fitted * 15);
    view.x = x - ((x - view.x) * scale) / view.scale;
    view.y = y - ((y - view.y) * scale) / view.scale;
    view.scale = scale;
    draw();
  }

  function animate() {
    animating = !layout.settled;
    if (!animating) return;
    layout.step();
    draw();
    requestAnimationFrame(animate);
  }

  function list(heading, className, some) {
    element("h4", part("aside"), className, heading);
    for (const node of some) {
      const button = element("button", part("aside"), `group-${node.group}`, node.name);
      button.title = node.url;
      button.addEventListener("click", () => choose(node, true));
    }
  }

  function describe(node) {
    const aside = part("aside");
    element("h3", aside, "", node.title ?? "No title");
    const href = panel.dataset.pages ? `${panel.dataset.pages}?${new URLSearchParams({ url: node.url })}` : node.url;
    const link = element("a", aside, "", node.url);
    // On the site itself, a masked URL leads nowhere.
    if (panel.dataset.pages || !href.includes("********")) Object.assign(link, { href, rel: "noopener noreferrer nofollow" });
    const depth = node.depth === null ? "" : ` · depth ${node.depth}`;
    element("p", aside, "", `No. ${node.number.toLocaleString("en")} · rank ${node.rank.toPrecision(3)}${depth}`);
    const among = (some, all) => (some.length < all ? `${all.toLocaleString("en")} (${some.length} drawn)` : all);
    list(`Links to ${among(node.outward, node.outlinks)}`, "outward", node.outward);
    list(`Linked from ${among(node.inward, node.inlinks)}`, "inward", node.inward);
  }

  function matches() {
    const words = Trawl.fold(search.value).split(/\s+/).filter(Boolean);
    const has = (page) => words.every((word) => (page.folded ??= Trawl.fold(`${page.title ?? ""} ${page.url}`)).includes(word));
    return words.length ? pages.filter(has) : null;
  }

  function choose(node, reveal = false) {
    const found = node ? null : matches();
    const meant = node ?? (found?.length === 1 ? found[0] : null);
    if (meant?.to) bringIn(meant);
    chosen = node;
    lit = node ? [node, ...nodes.filter((other) => node.inward.includes(other) || node.outward.includes(other))] : (found?.filter((page) => page.circle) ?? nodes);
    for (const each of nodes) {
      each.circle.classList.toggle("dim", !lit.includes(each));
      each.circle.classList.toggle("chosen", each === node);
      each.circle.classList.toggle("match", Boolean(found && lit.includes(each)));
    }
    panel.classList.toggle("focused", lit !== nodes);
    part("aside").replaceChildren();
    part("aside").scrollTop = 0;
    if (node) describe(node);
    else if (found) list(`${found.length.toLocaleString("en")} of ${pages.length.toLocaleString("en")} pages match`, "", found.slice(0, MAX_LISTED));
    else list("Top pages", "", nodes.slice(0, 25));
    if (reveal && view.scale > view.fitted) centre(node.x, node.y);
    else draw();
  }

  const pointers = new Map();
  let grip = null;

  function locate(event) {
    const box = svg.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  svg.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    svg.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, locate(event));
    grip = { node: nodes.find((node) => node.circle === event.target), start: locate(event), moved: pointers.size > 1 };
  });
  svg.addEventListener("pointermove", (event) => {
    const [was, now] = [pointers.get(event.pointerId), locate(event)];
    const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    if (!was || !(grip.moved ||= apart(now, grip.start) > 4)) return;
    pointers.set(event.pointerId, now);
    const other = [...pointers.values()].find((point) => point !== now);
    if (other) return zoom(apart(now, other) / (apart(was, other) || 1), other.x, other.y);
    if (grip.node) {
      Object.assign(grip.node, { pinned: true, x: (now.x - view.x) / view.scale, y: (now.y - view.y) / view.scale });
      layout.heat = 0.06;
      if (!animating) animate();
    } else {
      view.x += now.x - was.x;
      view.y += now.y - was.y;
    }
    draw();
  });
  svg.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && !grip.moved) choose(grip.node === chosen ? null : (grip.node ?? null));
  });
  svg.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  svg.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const { x, y } = locate(event);
      zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), x, y);
    },
    { passive: false },
  );
  search.addEventListener("input", () => choose(null));
  search.addEventListener("keydown", (event) => event.key === "Enter" && matches()?.length && choose(matches()[0], true));
  document.addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
  everyLink.addEventListener("change", () => {
    panel.classList.toggle("dense", everyLink.checked && links.length > 8 * nodes.length);
    draw();
  });
  for (const button of panel.querySelectorAll("[data-zoom]")) button.addEventListener("click", () => zoom(+button.dataset.zoom));
  part("[data-fit]").addEventListener("click", fit);
  window.addEventListener("resize", fit);

  top.forEach(addNode);
  for (const [from, to, drawn] of Trawl.data.links) addLink(pages[from], pages[to], drawn);
  part("label").hidden = outline.length === links.length;
  part("label span").textContent = `Draw all ${links.length.toLocaleString("en")} links, not only the ${outline.length} that show the shape`;
  groups.forEach((name, group) => element("span", part(".graph-legend"), `group-${group}`, name));
  if (groups.length && nodes.some((node) => node.group === null)) element("span", part(".graph-legend"), "", "elsewhere");
  arrange();
  choose(pages.find((page) => page.url === Trawl.data.chosen) ?? null);
})();
