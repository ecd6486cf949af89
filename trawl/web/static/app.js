// Keeps a page live, or fills in what it is waiting for. Only what has changed is touched, so focus, selections and open details stay.
"use strict";

const stale = document.getElementById("stale");
const answer = document.getElementById("answer");
let heard = new Date();
let timer, answerTimer;
let turn = 0;

// Not relative: fetch refuses an address with a password, which the page's own may have.
function ask(path, options) {
  return fetch(location.origin + path, { signal: AbortSignal.timeout(30000), ...options });
}

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = [...old.childNodes];
  const wanted = [...fresh.childNodes].map((child) => {
    const at = spare.findIndex((each) => each.nodeName === child.nodeName && each.id === child.id);
    if (at < 0) return child;
    const [twin] = spare.splice(at, 1);
    patch(twin, child);
    return twin;
  });
  spare.forEach((child) => child.remove());
  wanted.forEach((child, at) => {
    if (old.childNodes[at] !== child) old.insertBefore(child, old.childNodes[at] ?? null);
  });
}

// The server says in `data-refresh` after how many milliseconds to look again, if at all.
function schedule() {
  const every = Number(document.getElementById("page").dataset.refresh);
  if (every) timer = setTimeout(refresh, document.hidden ? 10 * every : every);
}

async function refresh() {
  const mine = ++turn;
  clearTimeout(timer);
  try {
    const response = await ask(location.pathname + location.search, { headers: { Accept: "text/html" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (mine !== turn) return;
    const fresh = page.getElementById("page");
    const isPassing = response.status >= 429 && !fresh?.dataset.refresh;
    if (!fresh || isPassing) throw new Error(`it says ${response.status}`);
    const focused = document.activeElement;
    patch(document.getElementById("page"), fresh);
    // A browser blurs an element that is moved. One that is gone hands on to the content.
    if (document.activeElement !== focused) {
      (focused.isConnected ? focused : document.getElementById("content")).focus({ preventScroll: true });
    }
    document.title = page.title;
    heard = new Date();
    stale.hidden = true;
  } catch (error) {
    if (mine !== turn) return;
    stale.textContent = `No news from the web app (${error.message}). This is how things stood at ${heard.toLocaleTimeString()}.`;
    stale.hidden = false;
  }
  schedule();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!("inline" in form.dataset)) return;
  event.preventDefault();
  try {
    const response = await ask(form.getAttribute("action"), { method: "POST", body: new FormData(form) });
    answer.textContent = await response.text();
    if (response.ok) form.reset();
  } catch (error) {
    answer.textContent = `The web app did not answer (${error.message}).`;
  }
  answer.hidden = false;
  clearTimeout(answerTimer);
  answerTimer = setTimeout(() => (answer.hidden = true), 8000);
  refresh();
});

document.addEventListener("visibilitychange", () => {
  if (!document.hidden && document.getElementById("page").dataset.refresh) refresh();
});

document.addEventListener("keydown", (event) => {
  const box = document.querySelector(".search input");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || !box || event.target.closest("input, select, textarea")) return;
  event.preventDefault();
  box.focus();
  box.setSelectionRange(box.value.length, box.value.length);
});

schedule();
