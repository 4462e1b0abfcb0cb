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
  main.dispatchEvent(new Event("refreshed"));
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
