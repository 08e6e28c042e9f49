// The operator's page: what both hazards share. It asks for the state every two seconds.
const byId = (id) => document.getElementById(id);
const when = (seconds) => (seconds == null ? "" : uPlot.fmtDate("{D} {MMM} {HH}:{mm}")(date(seconds)));
const seconds = (iso) => Date.parse(iso) / 1000;
const TITLE = document.title, LISTED = 200, charted = new Set(), drawn = new Map();
let plot, showHazard, answered, asking = 0;

async function ask(path, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  // The page's own address may hold a password, which fetch refuses.
  const url = new URL(path, location.origin + location.pathname);
  const reply = await fetch(url, { ...post, signal: AbortSignal.timeout(10000) });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error);
  return answer;
}

// Redraws only what has changed, so that focus, scrolling and zoom stay.
function ifChanged(name, value, draw) {
  const text = JSON.stringify(value);
  if (drawn.get(name) !== text) draw();
  drawn.set(name, text);
}

const fill = (id, items, make) => ifChanged(id, items, () => byId(id).replaceChildren(...items.map(make)));

function row(cells, chosen, choose) {
  const line = element("tr", "", chosen ? "chosen" : "");
  line.append(...cells.map((cell) => (cell instanceof Node ? cell : element("td", cell))));
  if (choose) Object.assign(line, { tabIndex: 0, onclick: choose, onkeydown: (key) => key.key === "Enter" && choose() });
  return line;
}

// A button that opens the dialog, and sends what `body` makes of its fields.
function action(label, question, path, body, setsLevel = false) {
  const button = element("button", label), form = byId("ask").firstElementChild;
  button.onclick = () => {
    form.reset();
    form.elements.note.required = setsLevel;
    byId("question").textContent = question;
    byId("refusal").textContent = "";
    if (byId("setting")) byId("setting").hidden = !setsLevel;
    form.onsubmit = (event) => {
      event.preventDefault();
      ask(path, body(Object.fromEntries(new FormData(form)))).then(
        () => { byId("ask").close(); refresh(); },
        (error) => { byId("refusal").textContent = `Not done. ${error.message}`; });
    };
    byId("ask").showModal();
  };
  return button;
}

function alertBox({ id, kind, headline, description, acknowledged }) {
  const box = element("div", "", `alert of-${kind}`), words = element("div");
  words.append(element("strong", headline), element("p", description));
  const path = `alerts/${encodeURIComponent(id)}/acknowledge`;
  box.append(words, acknowledged ? element("small", "Acknowledged") : action("Acknowledge", headline, path, ({ note }) => ({ note })));
  return box;
}

function verdict(tone, headline, detail) {
  byId("verdict").className = `verdict ${tone}`;
  ifChanged("headline", headline, () => { byId("headline").textContent = headline; });
  byId("clock").textContent = detail;
  document.title = { alarm: "ALARM · ", unknown: "Check · ", calm: "" }[tone] + TITLE;
}

function show(state) {
  verdict(state.tone, state.headline, state.clock == null ? "" : `Readings up to ${when(state.clock)}, site time`);
  fill("cautions", state.cautions, (line) => element("p", line, "caution"));
  const open = state.alerts.filter((alert) => alert.open);
  byId("open").hidden = !open.length;
  fill("alerts", open, alertBox);

  const sound = (sensor) => sensor.state === "ok", count = state.sensors.filter(sound).length;
  const more = state.sensors.length > LISTED ? `. The first ${LISTED} are listed, faulty ones first` : "";
  byId("working").textContent = `Sensors: ${count} of ${state.sensors.length} working${more}`;
  const sensors = state.sensors.toSorted((a, b) => sound(a) - sound(b)).slice(0, LISTED);
  fill("sensors", sensors.map((sensor) => ({ ...sensor, chosen: charted.has(sensor.id) })), (sensor) => row(
    [sensor.id, element("td", sensor.state, sound(sensor) ? "" : "fault"), when(sensor.latest), element("td", sensor.value == null ? "" : short(sensor.value), "n")],
    sensor.chosen, () => { if (!charted.delete(sensor.id)) charted.add(sensor.id); refresh(); }));

  const log = [
    ...state.alerts.filter((alert) => !alert.open).map((alert) => [seconds(alert.changed), `${alert.headline} (from ${when(seconds(alert.onset))})`]),
    ...state.notes.map(({ time, about, action, note }) => [time, `${about} ${action}${note && `: ${note}`}`]),
  ];
  fill("log", log.sort((a, b) => b[0] - a[0]), ([time, text]) => row([element("td", when(time), "keep"), text]));
}

async function showSeries(state) {
  const query = new URLSearchParams([["hours", byId("hours").value], ...[...charted].map((id) => ["sensor", id])]);
  const key = `${query} ${state.clock} ${state.issued}`;
  if (drawn.get("series") === key) return;
  const { times, names, reading } = await ask(`page/series?${query}`);
  drawn.set("series", key);
  ifChanged("lines", names, () => {
    plot?.destroy();
    plot = chart(byId("series"), times, names.map((label, k) => ({ label, values: reading[k], stroke: PALETTE[k] })));
  });
  plot.setData([times, ...reading]);
}

async function refresh() {
  const turn = ++asking;
  try {
    const state = await ask("page/state");
    if (turn !== asking) return;
    answered = new Date();
    document.body.classList.remove("stale");
    show(state);
    await showHazard(state);
    await showSeries(state).catch(() => drawn.delete("series"));
  } catch (error) {
    document.body.classList.add("stale");
    const since = answered ? `The page is as it was at ${answered.toLocaleTimeString()}. ` : "";
    verdict("unknown", "No contact with the service. This is not an all clear", since + error.message);
  }
}

async function start(hazard) {
  showHazard = hazard;
  byId("hours").onchange = refresh;
  byId("cancel").onclick = () => byId("ask").close();
  for (;;) {
    await refresh();
    await new Promise((resume) => { setTimeout(resume, 2000); });
  }
}
