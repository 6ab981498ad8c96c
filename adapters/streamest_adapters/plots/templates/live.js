// Asks for a frame, shows it, and asks again. Text from the broker only ever goes in as textContent.
const PAUSE = 200;
const PATIENCE = 1500; // milliseconds for which a frame may stand

const $ = (selector, within = document) => within.querySelector(selector);
const cards = [...document.querySelectorAll(".estimator")];
const sources = new Map();
const bookmark = new URLSearchParams(location.hash.slice(1));
let unit = bookmark.get("unit") ?? "";
let drawn = [];
let shownAsOf = Date.now();

function write(element, text) {
  if (element.textContent !== text) element.textContent = text; // so that it can be selected and copied
}

function resize(parent, count, make) {
  while (parent.children.length > count) parent.lastElementChild.remove();
  while (parent.children.length < count) parent.append(make());
  return [...parent.children];
}

function showVerdict(element, card) {
  element.dataset.quality = card.quality;
  for (const field of ["quality", "reason", "value", "bounds"]) write($(`.${field}`, element), card[field]);
}

function showCard(card, at) {
  const element = cards[at];
  showVerdict(element, card);
  write($(".topic", element), card.topic);
  if (card.caption) write($(".caption", element), card.caption);
  resize($(".episodes", element), card.episodes.length, () => document.createElement("tr")).forEach((row, n) => {
    row.dataset.quality = card.episodes[n][1];
    resize(row, 4, () => document.createElement("td")).forEach((cell, m) => write(cell, card.episodes[n][m]));
    row.title = card.episodes[n][3];
  });
  for (const [chart, layers] of Object.entries(card.layers)) {
    for (const [layer, columns] of Object.entries(layers)) sources.get(`${at}/${chart}/${layer}`).data = columns;
  }
}

function showFleet({ units, unit: shown }) {
  $("#fleet").hidden = $("#picker").hidden = !units.length;
  $("#units").classList.toggle("crowded", units.length > 60);
  const options = resize($("#unit"), units.length, () => new Option());
  const counts = new Map();
  resize($("#units"), units.length, () => document.createElement("button")).forEach((tile, n) => {
    const [key, quality] = units[n];
    counts.set(quality, (counts.get(quality) ?? 0) + 1);
    if (tile.value !== key) tile.value = tile.textContent = options[n].value = options[n].textContent = key;
    tile.title = `${key}: ${quality}`;
    tile.dataset.quality = quality;
    tile.ariaPressed = key === shown;
  });
  if ($("#unit").value !== shown) $("#unit").value = shown;
  write($("#census"), [...counts].map(([quality, count]) => `${count} ${quality}`).join(", "));
}

function show(frame) {
  // Another process on this port may have another config.
  if (frame.instance !== $("main").dataset.instance) return location.reload();
  unit ||= frame.unit;
  showState(frame.state);
  $("#alerts").hidden = !frame.alerts.length;
  write($("#alerts"), frame.alerts.join("\n"));
  showFleet(frame);
  frame.cards.forEach(showCard);
  drawn = frame.cards.map((card) => card.mark);
  frame.sources.forEach((cells, n) => {
    $("#sources tbody").rows[n].querySelectorAll("td").forEach((cell, m) => write(cell, cells[m]));
  });
}

function showState(state) {
  write($("#state"), state);
  $("#state").dataset.quality = { online: "good", starting: "warming" }[state] ?? "lost";
  $("#lost").hidden = state !== "no contact";
  document.body.classList.toggle("frozen", state === "no contact");
}

function checkContact() {
  if (Date.now() - shownAsOf < PATIENCE) return;
  showState("no contact");
  for (const card of cards) showVerdict(card, { quality: "stale", reason: "", value: "–", bounds: "" });
  for (const tile of $("#units").children) tile.dataset.quality = "stale";
  write($("#census"), "");
}

function pick(key) {
  unit = key;
  history.replaceState(null, "", `#${new URLSearchParams({ span: $("#span").value, ...(unit && { unit }) })}`);
}

async function refresh() {
  const asked = Date.now();
  const query = new URLSearchParams([["unit", unit], ["span", $("#span").value], ...drawn.map((mark) => ["drawn", mark])]);
  const frame = await (await fetch(`frame?${query}`, { signal: AbortSignal.timeout(5000) })).json();
  show(frame);
  shownAsOf = asked;
  checkContact();
}

const pause = () => new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), PAUSE));

for (const option of $("#span").options) if (option.value === bookmark.get("span")) option.selected = true;
$("#span").onchange = () => pick(unit);
$("#unit").onchange = (event) => pick(event.target.value);
$("#units").onclick = (event) => event.target.value && pick(event.target.value);
while (!Bokeh.documents[0]?.is_idle) await pause();
for (const model of Bokeh.documents[0].all_models) sources.set(model.name, model);
shownAsOf = Date.now();
setInterval(checkContact, PAUSE);
document.addEventListener("visibilitychange", checkContact);
for (;;) {
  await refresh().catch(console.warn);
  await pause();
}
