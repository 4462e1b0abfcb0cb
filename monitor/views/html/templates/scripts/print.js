// Paper cannot be clicked, so closed sections are open while the page prints.
const openedForPrint = [];

addEventListener("beforeprint", () => {
  openedForPrint.push(...main.querySelectorAll("details:not([open])"));
  for (const section of openedForPrint) section.open = true;
});

addEventListener("afterprint", () => {
  for (const section of openedForPrint.splice(0)) section.open = false;
});
