"use strict";

const main = document.querySelector("main");
let chosenThreshold = null; // outlasts a refresh, which brings new stops

function showStop(explorer, place) {
  const stop = stopsOf(explorer)[place];
  const slider = explorer.querySelector("input");
  slider.value = place;
  slider.setAttribute("aria-valuetext", stop.threshold);
  for (const slot of explorer.querySelectorAll("[data-slot]")) slot.textContent = stop[slot.dataset.slot];
  for (const cursor of explorer.querySelectorAll(".cursor")) {
    cursor.setAttribute("x1", stop.cursor);
    cursor.setAttribute("x2", stop.cursor);
    cursor.removeAttribute("visibility");
  }
  return Number(stop.threshold);
}

function stopsOf(explorer) {
  return (explorer.stops ??= JSON.parse(explorer.dataset.stops));
}

for (const [type, control] of [["input", "input"], ["click", "button"]]) {
  main.addEventListener(type, ({ target }) => {
    if (target.matches(`.explorer ${control}`)) chosenThreshold = showStop(target.closest(".explorer"), target.value);
  });
}

// Swap in fresh content, and keep the reader's place: focus, open sections, sideways scrolling and the slider.
function swap(fresh) {
  const controls = () => [...main.querySelectorAll("a, button, input, summary, .scroll")];
  const nameOf = (each) => `${each.tagName} ${each.ariaLabel ?? each.textContent.replace(/[\d.,]+/g, "")} ${each.href}`;
  const named = () => {
    const seen = {};
    return new Map(controls().map((each) => [nameOf(each) + (seen[nameOf(each)] = (seen[nameOf(each)] ?? 0) + 1), each]));
  };
  const before = new Map([...named()].map(([name, each]) => [name, placeIn(each)]));
  main.replaceChildren(...fresh.querySelector("main").childNodes);
  document.title = fresh.title;
  for (const [name, each] of named()) {
    const { open, scrolled, focused } = before.get(name) ?? {};
    if (open) each.parentElement.open = true;
    if (scrolled) each.scrollLeft = scrolled;
    if (focused) each.focus({ preventScroll: true });
  }
  const explorer = main.querySelector(".explorer");
  if (explorer && chosenThreshold !== null) {
    const distances = stopsOf(explorer).map((stop) => Math.abs(stop.threshold - chosenThreshold));
    showStop(explorer, distances.indexOf(Math.min(...distances)));
  }
}

function placeIn(control) {
  return { open: control.parentElement.open, scrolled: control.scrollLeft, focused: control === document.activeElement };
}

async function refresh() {
  if (document.hidden) return;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!fresh.body.dataset.refresh) throw new Error("the answer is not a status page");
    if (!main.matches(":active") && getSelection().isCollapsed) swap(fresh);
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
}

async function keepFresh(seconds) {
  document.addEventListener("visibilitychange", refresh);
  for (;;) {
    await new Promise((wake) => setTimeout(wake, seconds * 1000));
    await refresh();
  }
}

if (document.body.dataset.refresh) keepFresh(document.body.dataset.refresh);
