// Keeps the overview live. Only what has changed is touched, so focus, selections and open details stay.
"use strict";

const EVERY_MS = 2000;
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

async function refresh() {
  const mine = ++turn;
  clearTimeout(timer);
  try {
    const response = await ask("/");
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (mine !== turn) return;
    const main = page.querySelector("main");
    if (!main) throw new Error(`it says ${response.status}`);
    patch(document.querySelector("main"), main);
    document.title = page.title;
    heard = new Date();
    stale.hidden = true;
  } catch (error) {
    if (mine !== turn) return;
    stale.textContent = `No news from the web app (${error.message}). This is how things stood at ${heard.toLocaleTimeString()}.`;
    stale.hidden = false;
  }
  timer = setTimeout(refresh, document.hidden ? 10 * EVERY_MS : EVERY_MS);
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  try {
    const body = new URLSearchParams(new FormData(form));
    answer.textContent = await (await ask(form.getAttribute("action"), { method: "POST", body })).text();
  } catch (error) {
    answer.textContent = `The web app did not answer (${error.message}).`;
  }
  answer.hidden = false;
  clearTimeout(answerTimer);
  answerTimer = setTimeout(() => (answer.hidden = true), 8000);
  refresh();
});

document.addEventListener("visibilitychange", () => document.hidden || refresh());
timer = setTimeout(refresh, EVERY_MS);
