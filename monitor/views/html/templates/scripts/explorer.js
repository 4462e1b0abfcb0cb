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

main.addEventListener("refreshed", () => {
  const explorer = main.querySelector(".explorer");
  if (explorer && chosenThreshold !== null) {
    const distances = stopsOf(explorer).map((stop) => Math.abs(stop.threshold - chosenThreshold));
    showStop(explorer, distances.indexOf(Math.min(...distances)));
  }
});
