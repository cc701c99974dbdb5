// Reads the form, and shows the model's answer. Names go into the page only as text.

const MOST_DRIVERS = 8;
const SMALLEST_EFFECT = 0.0005;
const PAUSE_MS = 120;
const TOLERANCE = 1e-4;
const NUMBER = String.raw`[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?`;
const VALUE_OR_RANGE = new RegExp(String.raw`^(${NUMBER})(?:\s*(?:to|-|–)\s*(${NUMBER}))?$`, "i");
const MAY_BE_THOUSANDS = /^[-+]?[1-9]\d{0,2},\d{3}$/;

const byId = (id) => document.getElementById(id);
const { fields, event, graph, decimals, scale } = JSON.parse(byId("model").textContent);
const controls = fields.map((_, position) => byId(`field-${position}`));

// An entry is {ends, text} for a value, {ends} if it is missing, or {problem}.
// `ends` has both ends of each of the field's features.
function readEntry(field, text) {
  const features = field.categories.length || 1;
  const missing = { ends: Array(2 * features).fill(NaN) };
  if (text === "") return missing;
  if (field.categories.length) {
    const ends = field.categories.flatMap((_, code) => Array(2).fill(String(code) === text ? 1 : 0));
    return { ends, text: field.categories[text] };
  }
  const found = VALUE_OR_RANGE.exec(text.replaceAll("−", "-"));
  if (!found || (found[2] && !field.takes_range)) {
    return { problem: field.takes_range ? "Enter a number, or a range such as 60 to 80." : "Enter a number." };
  }
  const typed = [found[1], found[2] ?? found[1]];
  if (typed.some((each) => MAY_BE_THOUSANDS.test(each))) {
    return { problem: "That comma could mark thousands. Leave it out, or use a decimal point." };
  }
  const ends = typed.map((each) => Number(each.replace(",", ".")));
  if (ends.some((end) => end < field.low || end > field.high)) {
    return { problem: `This is beyond the model’s range, ${field.hint}.` };
  }
  if (ends[0] > ends[1]) return { problem: "Enter the lower end first." };
  return ends.some((end) => field.missing_codes.includes(end)) ? missing : { ends, text };
}

function percent(chance) {
  if (chance < 0.001) return "< 0.1%";
  return chance > 0.999 ? "> 99.9%" : `${(100 * chance).toFixed(1)}%`;
}

// A measurement has `decimals`. Any other answer is a chance, and its changes are in points.
const written = (answer) => (decimals === null ? percent(answer) : answer.toFixed(decimals));
const change = (effect) => (decimals === null ? (100 * effect).toFixed(1) : written(effect));

function showProblems(entries) {
  entries.forEach(({ problem }, position) => {
    byId(`problem-${position}`).textContent = problem ?? "";
    controls[position].setAttribute("aria-invalid", Boolean(problem));
  });
}

function showChances(chances, shown) {
  const rows = [...byId("chances").children];
  rows.forEach((row, code) => {
    const figure = row.querySelector("data");
    figure.value = chances[code];
    figure.textContent = written(chances[code]);
    row.querySelector(".bar").style.width = `${100 * chances[code]}%`;
    row.querySelector(".track").hidden = decimals !== null;
  });
  byId("class").textContent = rows[shown].querySelector("bdi").textContent;
  byId("risk").textContent = written(chances[shown]);
}

// A field's effect is the answer, less the answer with that field alone at its reference value.
function showDrivers(entries, chance, chanceOf) {
  const effects = fields.map((field, position) => {
    const reference = readEntry(field, field.reference);
    const others = entries.map((entry, at) => (at === position ? reference : entry));
    return { field, entry: entries[position], reference, effect: chance - chanceOf(others) };
  });
  const drivers = effects
    .filter(({ effect }) => Math.abs(effect) >= SMALLEST_EFFECT * scale)
    .sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect))
    .slice(0, MOST_DRIVERS);
  const rows = drivers.map(({ field, entry, reference, effect }) => {
    const row = byId("driver").content.firstElementChild.cloneNode(true);
    row.className = effect > 0 ? "raises" : "lowers";
    row.querySelector("bdi").textContent = field.label;
    row.querySelector("small").textContent = `${entry.text ?? "missing"}, against ${reference.text ?? "missing"}`;
    row.querySelector("data").value = effect;
    row.querySelector("data").textContent = `${effect > 0 ? "+" : "−"}${change(Math.abs(effect))}`;
    row.querySelector(".bar").style.width = `${50 * Math.abs(effect / drivers[0].effect)}%`;
    return row;
  });
  byId("drivers").replaceChildren(...rows);
  byId("why").hidden = !rows.length;
  byId("why").setAttribute("aria-busy", false);
}

let pendingDrivers;

function update() {
  clearTimeout(pendingDrivers);
  byId("why").setAttribute("aria-busy", true);
  const entries = fields.map((field, position) => readEntry(field, controls[position].value.trim()));
  const refused = fields.filter((_, position) => entries[position].problem);
  const missing = entries.filter((entry) => entry.text === undefined).length;
  showProblems(entries);
  byId("answer").hidden = byId("details").hidden = refused.length > 0 || missing === fields.length;
  if (byId("answer").hidden) {
    byId("risk").textContent = "";
    byId("status").textContent = refused.length
      ? `No result. Correct ${refused.map((field) => field.label).join(", ")}.`
      : "Enter the patient’s values.";
    return;
  }
  const chancesOf = (some) => predict(some.flatMap((entry) => entry.ends));
  const chances = chancesOf(entries);
  const shown = event ?? chances.indexOf(Math.max(...chances));
  byId("status").textContent = missing ? `${missing} of ${fields.length} values ${missing > 1 ? "are" : "is"} missing.` : "";
  showChances(chances, shown);
  // They take a prediction for each field, so they wait for a pause in the typing.
  pendingDrivers = setTimeout(showDrivers, PAUSE_MS, entries, chances[shown], (some) => chancesOf(some)[shown]);
}

// The page says that it cannot run until this has checked the model.
const predict = loadModel(graph, TOLERANCE * scale);
const form = byId("patient");
form.addEventListener("input", () => update());
form.addEventListener("change", () => update());
form.addEventListener("submit", (submitted) => submitted.preventDefault());
byId("clear").addEventListener("click", () => {
  form.reset();
  update();
});
update();
