async function copy(button) {
  const code = button.previousElementSibling;
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(code.textContent);
    return true;
  }
  // A page that is served over plain HTTP has no `navigator.clipboard`.
  getSelection().selectAllChildren(code);
  const copied = document.execCommand("copy");
  if (copied) getSelection().removeAllRanges();
  return copied;
}

main.addEventListener("click", async ({ target }) => {
  if (!target.matches(".command button")) return;
  const copied = await copy(target).catch(() => false);
  target.textContent = copied ? "Copied" : "Not copied";
});
