const CONTROLS = "a, button, input, summary, .scroll";
const HEADINGS = "h1, h2, h3";
const ANSWER_WITHIN = 10000; // milliseconds

// The reader's place outlasts a page that lacks it, such as that of a daemon that is starting.
const places = new Map(); // by a control's name: whether it is open, and how far it is scrolled
let focused = null; // a control's name
let anchor = null; // the heading nearest to the top of the screen, and where it was
let scrolledTo = null; // by the latest swap. Any other position is the reader's doing
let typing = false;

// By a name that stays the same while the figures change.
function named(selector) {
  const found = new Map();
  const seen = new Map();
  for (const element of main.querySelectorAll(selector)) {
    const text = element.ariaLabel ?? element.firstChild?.textContent.replace(/[\d.,]+/g, "");
    const name = `${element.tagName} ${text} ${element.href}`;
    seen.set(name, (seen.get(name) ?? 0) + 1);
    found.set(`${name} ${seen.get(name)}`, element);
  }
  return found;
}

function nearestHeading() {
  if (scrollY === 0) return null;
  const headings = [...named(HEADINGS)].map(([name, each]) => ({ name, top: each.getBoundingClientRect().top }));
  return headings.sort((a, b) => Math.abs(a.top) - Math.abs(b.top))[0];
}

function rememberPlace() {
  const controls = named(CONTROLS);
  if (controls.has(focused)) focused = null;
  for (const [name, control] of controls) {
    places.set(name, { open: control.parentElement.open, scrolled: control.scrollLeft });
    if (control === document.activeElement) focused = name;
  }
  if (scrollY !== scrolledTo) anchor = nearestHeading();
}

function restorePlace() {
  for (const [name, control] of named(CONTROLS)) {
    const { open, scrolled } = places.get(name) ?? {};
    if (open) control.parentElement.open = true;
    if (scrolled) control.scrollLeft = scrolled;
    if (name === focused) control.focus({ preventScroll: true });
  }
  const heading = anchor && named(HEADINGS).get(anchor.name);
  if (heading) scrollBy(0, heading.getBoundingClientRect().top - anchor.top);
  scrolledTo = scrollY;
}

function swap(fresh) {
  rememberPlace();
  main.replaceChildren(...fresh.querySelector("main").childNodes);
  document.title = fresh.title;
  main.dispatchEvent(new Event("refreshed"));
  restorePlace();
}

// A swap would take away the selection, or what has been typed and not yet entered.
function isPaused() {
  return typing || !getSelection().isCollapsed;
}

function showPause() {
  document.getElementById("paused").hidden = !isPaused();
}

function noteTyping({ type, target }) {
  typing = type === "input" && target.type !== "range";
  showPause();
}

async function refresh() {
  if (document.hidden) return;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(ANSWER_WITHIN) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!fresh.body.dataset.refresh) throw new Error("the answer is not a status page");
    if (!main.matches(":active") && !isPaused()) swap(fresh);
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
}

async function keepFresh(seconds) {
  document.addEventListener("visibilitychange", refresh);
  document.addEventListener("selectionchange", showPause);
  for (const type of ["input", "change", "focusout"]) main.addEventListener(type, noteTyping);
  for (;;) {
    await new Promise((wake) => setTimeout(wake, seconds * 1000));
    await refresh();
  }
}

if (document.body.dataset.refresh) keepFresh(document.body.dataset.refresh);
