const showOnMap = SITE.area ? zoneMap() : () => {};
byId("keys").append(...levelKeys());

function zoneRow({ zone, name, level, inForce, chance, drivers, override }) {
  const state = element("td", levelName(inForce)), button = element("td", "", "n"), words = element("td", name);
  state.className = "keep";
  state.prepend(element("span", "", `dot level${inForce}`));
  if (override) words.append(element("small", `Overridden until ${when(seconds(override.until))}, from ${levelName(level)}: ${override.note}`));
  else if (drivers) words.append(element("small", drivers, "drivers"));
  const body = (fields) => ({ zone, level: fields.level || null, hours: Number(fields.hours), note: fields.note });
  button.append(action("Set", `Override the level: ${name}`, "overrides", body, true));
  return row([words, state, element("td", chance, "n"), button]);
}

start((state) => {
  // Old levels are no levels.
  const zones = state.zones.map((zone) => ({ ...zone, inForce: zone.override?.level ?? (state.dead && !zone.level ? -1 : zone.level) }));
  byId("issued").textContent = state.issued == null ? "Levels" : `Levels issued at ${when(state.issued)}`;
  fill("zones", zones.toSorted((a, b) => b.inForce - a.inForce), zoneRow);
  const moment = { levels: zones.map((zone) => zone.inForce), rain: (SITE.gauges ?? []).map(([name]) => state.rain[name]) };
  ifChanged("map", moment, () => showOnMap(moment));
});
