// The threshold explorer. The page holds the text of every stop; this picks one, and a second to compare.

// By model: {chosen, pinned, remark, typed}. It outlasts a refresh, which replaces the elements.
const choices = new Map();

function stopsOf(explorer) {
  if (explorer.stops) return explorer.stops;
  const texts = JSON.parse(explorer.dataset.texts);
  const values = JSON.parse(explorer.dataset.values);
  const row = (columns, place) => Object.fromEntries(Object.entries(columns).map(([slot, column]) => [slot, column[place]]));
  explorer.stops = texts.threshold.map((threshold, place) => ({
    threshold: Number(threshold),
    texts: row(texts, place),
    values: row(values, place),
    at: explorer.dataset.at,
  }));
  return explorer.stops;
}

function sliderOf(explorer) {
  return explorer.querySelector("[type=range]");
}

function choiceOf(explorer) {
  const { model } = explorer.dataset;
  if (!choices.has(model)) choices.set(model, { typed: {} });
  return choices.get(model);
}

// The stop that the reader chose, or else the one that the page came with.
function chosenIn(explorer) {
  return choiceOf(explorer).chosen ?? stopsOf(explorer)[sliderOf(explorer).defaultValue];
}

function nearestStop(explorer, threshold, lowerCut) {
  const distance = (stop) => Math.abs(stop.threshold - threshold);
  const same = stopsOf(explorer).find((stop) => !distance(stop) && stop.texts.lower_cut === lowerCut);
  return same ?? stopsOf(explorer).reduce((best, stop) => (distance(stop) < distance(best) ? stop : best));
}

function spellChange(now, before, inPoints) {
  if (now === null || before === null) return "no change known";
  const digits = inPoints ? { minimumFractionDigits: 1, maximumFractionDigits: 1 } : { maximumFractionDigits: Math.abs(now - before) < 10 ? 2 : 0 };
  const change = ((now - before) * (inPoints ? 100 : 1)).toLocaleString("en", { signDisplay: "exceptZero", ...digits });
  return inPoints ? `${change} points` : change;
}

function showChoice(explorer) {
  const { pinned, remark } = choiceOf(explorer);
  const chosen = chosenIn(explorer);
  const nearest = nearestStop(explorer, chosen.threshold, chosen.texts.lower_cut);
  sliderOf(explorer).value = stopsOf(explorer).indexOf(nearest);
  sliderOf(explorer).setAttribute("aria-valuetext", chosen.texts.threshold);
  for (const slot of explorer.querySelectorAll("[data-slot]")) slot.textContent = chosen.texts[slot.dataset.slot] ?? "-";
  for (const cursor of explorer.querySelectorAll(".cursor")) {
    cursor.setAttribute("x1", nearest.texts.cursor || 0);
    cursor.setAttribute("x2", nearest.texts.cursor || 0);
    cursor.setAttribute("visibility", nearest.texts.cursor ? "visible" : "hidden");
  }
  explorer.classList.toggle("pinned", Boolean(pinned));
  if (pinned) showComparison(explorer, chosen, pinned);
  const kept = [chosen, pinned].filter((stop) => stop && stop.at !== explorer.dataset.at);
  const ages = kept.map((stop) => `The figures at ${stop.texts.threshold} are as of ${stop.at}: the latest sweep has no such stop.`);
  explorer.querySelector(".remark").textContent = [remark, ...new Set(ages)].filter(Boolean).join(" ");
  explorer.querySelector(".choice").href = linkTo(explorer);
}

function showComparison(explorer, chosen, pinned) {
  for (const slot of explorer.querySelectorAll("[data-pinned]")) slot.textContent = pinned.texts[slot.dataset.pinned] ?? "-";
  for (const slot of explorer.querySelectorAll("[data-change]")) {
    const { change, points } = slot.dataset;
    slot.textContent = spellChange(chosen.values[change] ?? null, pinned.values[change] ?? null, points !== undefined);
  }
}

function choose(explorer, stop, remark = "") {
  Object.assign(choiceOf(explorer), { chosen: stop ?? choiceOf(explorer).chosen, remark });
  showChoice(explorer);
}

function inexact(stop, threshold) {
  if (stop.threshold === threshold) return "";
  return `This page has no figures for ${threshold}, so it shows the nearest threshold, ${stop.texts.threshold}. "ontarget thresholds --compare" takes any.`;
}

function chooseThreshold(explorer, typed) {
  const threshold = Number(typed.replace(",", "."));
  if (!Number.isFinite(threshold)) return choose(explorer, null, `"${typed}" is not a threshold. Type a number, such as 0.75.`);
  const stop = nearestStop(explorer, threshold);
  choose(explorer, stop, inexact(stop, threshold));
}

function chooseCapacity(explorer, typed) {
  const capacity = Number(typed.replace(/[,\s](?=\d{3}(\D|$))/g, ""));
  if (!(capacity >= 0)) return choose(explorer, null, `"${typed}" is not a capacity. Type the flags that you can review in a day, such as 500.`);
  const flags = (stop) => stop.values.flagged_per_day;
  const within = stopsOf(explorer).filter((stop) => flags(stop) !== null && flags(stop) <= capacity);
  const limit = `${capacity.toLocaleString("en")} a day`;
  if (!within.length) return choose(explorer, null, `Every threshold here flags more than ${limit}.`);
  const fullest = within.reduce((best, stop) => (flags(stop) > flags(best) ? stop : best));
  choose(explorer, fullest, `Of the thresholds here, ${fullest.texts.threshold} flags the most within ${limit}, on average.`);
}

// The link's fragment names each stop by its threshold, and by its lower cut if it has one.
function linkTo(explorer) {
  const fields = new URLSearchParams({ explore: explorer.dataset.model });
  for (const [key, stop] of Object.entries({ threshold: chosenIn(explorer), pin: choiceOf(explorer).pinned })) {
    if (stop) fields.set(key, stop.texts.threshold);
    if (stop?.texts.lower_cut) fields.set(`${key}_with`, stop.texts.lower_cut);
  }
  return `#${fields}`;
}

function followLink() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const explorer = [...main.querySelectorAll(".explorer")].find((each) => each.dataset.model === fields.get("explore"));
  if (!explorer) return null;
  const remarks = [];
  const stopAt = (key) => {
    const threshold = parseFloat(fields.get(key));
    if (!Number.isFinite(threshold)) return null;
    const stop = nearestStop(explorer, threshold, fields.get(`${key}_with`));
    remarks.push(inexact(stop, threshold));
    return stop;
  };
  choiceOf(explorer).pinned = stopAt("pin");
  choose(explorer, stopAt("threshold"), remarks.join(" ").trim());
  return explorer;
}

function keepInAddress(explorer) {
  history.replaceState(history.state, "", linkTo(explorer));
}

function onExplorer(type, selector, handle) {
  main.addEventListener(type, (event) => {
    if (event.target.matches(`.explorer ${selector}`)) handle(event.target.closest(".explorer"), event.target, event);
  });
}

function clearTyped(explorer, except) {
  for (const field of explorer.querySelectorAll("input[name]")) {
    if (field !== except) field.value = choiceOf(explorer).typed[field.name] = "";
  }
}

function pin(explorer, stop) {
  choiceOf(explorer).pinned = stop;
  choose(explorer, chosenIn(explorer));
  keepInAddress(explorer);
}

function chooseTyped(explorer, field) {
  const typed = field.value.trim();
  if (!typed) return;
  clearTyped(explorer, field);
  ({ threshold: chooseThreshold, capacity: chooseCapacity })[field.name](explorer, typed);
  keepInAddress(explorer);
}

function choosePlace(explorer, control) {
  clearTyped(explorer);
  choose(explorer, stopsOf(explorer)[control.value]);
}

onExplorer("input", "[type=range]", choosePlace);
onExplorer("change", "[type=range]", keepInAddress); // browsers limit how often the address may change
onExplorer("click", "[name=jump]", choosePlace);
onExplorer("click", "[name=jump]", keepInAddress);
onExplorer("click", "[name=pin]", (explorer) => pin(explorer, chosenIn(explorer)));
onExplorer("click", "[name=unpin]", (explorer) => pin(explorer, null));
onExplorer("input", "input[name]", (explorer, field) => (choiceOf(explorer).typed[field.name] = field.value));
onExplorer("change", "input[name]", chooseTyped);
// A field that a refresh has filled in again sends no `change`.
onExplorer("keydown", "input[name]", (explorer, field, { key }) => key === "Enter" && chooseTyped(explorer, field));

// A chosen threshold stays. If the new sweep lacks it, so do its figures, and the remark dates them.
function carryOver(explorer) {
  const choice = choiceOf(explorer);
  for (const key of ["chosen", "pinned"]) {
    const old = choice[key];
    if (!old) continue;
    const fresh = nearestStop(explorer, old.threshold, old.texts.lower_cut);
    if (fresh.threshold === old.threshold && fresh.texts.lower_cut === old.texts.lower_cut) choice[key] = fresh;
  }
  for (const field of explorer.querySelectorAll("input[name]")) field.value = choice.typed[field.name] ?? "";
  showChoice(explorer);
}

main.addEventListener("refreshed", () => main.querySelectorAll(".explorer").forEach(carryOver));
addEventListener("hashchange", () => followLink()?.scrollIntoView({ block: "nearest" }));
main.querySelectorAll(".explorer").forEach(showChoice);
const linkedExplorer = followLink();
// After a reload, the browser brings back the reader's own place.
if (performance.getEntriesByType("navigation")[0]?.type === "navigate") linkedExplorer?.parentElement.scrollIntoView();
