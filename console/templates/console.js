// Conveniences only: every page works without them, and the server guards against a double click.

const PATIENCE_MS = 400;
const DOUBLE_CLICK_MS = 1000;
const working = document.getElementById("working");
let timer;

// While the next page is being made, say for how long.
function showProgress() {
  const started = Date.now();
  clearInterval(timer);
  timer = setInterval(() => {
    const seconds = Math.round((Date.now() - started) / 1000);
    working.hidden = false;
    working.querySelector("span").textContent = `Working, for ${seconds} s. A large table takes a while.`;
  }, PATIENCE_MS);
}

let submitted = -Infinity;
addEventListener("submit", (event) => {
  if (event.timeStamp - submitted < DOUBLE_CLICK_MS) return event.preventDefault();
  submitted = event.timeStamp;
  showProgress();
});
addEventListener("click", (event) => {
  const isHere = !(event.ctrlKey || event.metaKey || event.shiftKey);
  if (isHere && event.target.closest("a[href^='/']:not([data-file])")) showProgress();
});
function hideProgress() {
  clearInterval(timer);
  working.hidden = true;
}
addEventListener("pageshow", hideProgress);
addEventListener("keydown", (event) => event.key === "Escape" && hideProgress());

// What an erasure would do is shown for the options that were sent, so hide it once they differ.
document.querySelector("[data-options]")?.addEventListener("change", () => {
  document.querySelector("[data-outcome]")?.remove();
});

// Filling a choice in ticks it.
for (const field of document.querySelectorAll(".choice label :is(input, select)")) {
  field.addEventListener("input", () => (field.closest(".choice").firstElementChild.checked = Boolean(field.value)));
}

for (const button of document.querySelectorAll("[data-print]")) {
  button.hidden = false;
  button.addEventListener("click", () => print());
}
