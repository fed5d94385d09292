const filters = document.getElementById("filters");
const choices = [...filters.querySelectorAll("select")];
const search = filters.querySelector("input");
const results = [...document.querySelectorAll(".result")];

function matches(result) {
  const chosen = choices.every(({ name, value }) => !value || result.dataset[name] === value);
  return chosen && result.textContent.toLowerCase().includes(search.value.trim().toLowerCase());
}

function applyFilters() {
  for (const result of results) result.hidden = !matches(result);
  const shown = results.filter((result) => !result.hidden).length;
  filters.querySelector("output").textContent = `${shown} of ${results.length}`;
}

function revealOffence(result) {
  const row = result.querySelector("tr.offending");
  const box = result.querySelector(".steps");
  if (row) box.scrollTop = row.offsetTop - box.clientHeight / 2;
}

for (const result of results) {
  result.addEventListener("toggle", () => revealOffence(result));
  if (result.open) revealOffence(result);
}
filters.addEventListener("input", applyFilters);
filters.hidden = false;
applyFilters();
