const AREA_COLOURS = ["#7e22ce", "#be185d", "#1c2530", "#0e7490", "#15803d"];
let picked = null;

function liveMap() {
  const map = siteMap("map"), layers = L.layerGroup().addTo(map), faults = L.layerGroup().addTo(map);
  const standpoint = () => `${map.getCenter()} ${map.getZoom()}`;
  let fitted;
  return async (state, event) => {
    byId("wind").replaceChildren(...(state.wind ? windKey(state.wind) : [element("div", "No wind direction")]));
    const faulty = state.sensors.filter((sensor) => sensor.state !== "ok").map((sensor) => sensor.id);
    const shown = event ? await ask(`page/events/${encodeURIComponent(event.id)}`).catch(() => null) : null;
    byId("mapped").textContent = shown ? `Map: ${event.open ? "open" : "closed"} event from ${when(event.start)}` : "Map";
    ifChanged("map", [shown, faulty], () => {
      layers.clearLayers();
      faults.clearLayers();
      for (const { x_m, y_m } of SITE.sensors.filter((sensor) => faulty.includes(sensor.id))) {
        L.circleMarker(at(x_m, y_m), { radius: 6, color: INK, weight: 1, fillColor: "#f7d74a", fillOpacity: 1, interactive: false }).addTo(faults);
      }
      const view = drawFindings(shown?.findings ?? [], layers), areas = shown?.areas ?? [];
      areas.forEach(({ rings }, k) => {
        const outline = L.polygon(rings.map((ring) => [ring.map(([x, y]) => at(x, y))]), {
          color: AREA_COLOURS[k], weight: 1.5, fillOpacity: 0.07, interactive: false, className: "downwind",
        }).addTo(layers);
        view.extend(outline.getBounds());
      });
      byId("keys").replaceChildren(
        ...(shown?.findings.length ? regionKeys() : []),
        ...areas.map(({ name }, k) => swatch(AREA_COLOURS[k], name)),
        ...(faulty.length ? [swatch("#f7d74a", "sensor not working")] : []));
      // The view follows the areas as the wind turns, unless the operator has moved it.
      const fit = () => { map.fitBounds(view, { animate: false, padding: [8, 26] }); fitted = standpoint(); };
      if (fitted === standpoint() && !map.getBounds().contains(view)) fit();
      ifChanged("view", [event?.id, shown?.findings.length, areas.length], fit);
    });
  };
}

const showOnMap = SITE.area ? liveMap() : () => {};
start((state) => {
  const newest = state.events.find((event) => event.open && !event.planned);
  ifChanged("newest", newest?.id ?? null, () => { picked = null; });
  const chosen = state.events.find((event) => event.id === picked) ?? newest;
  fill("limits", state.limits, (limit) => element("p", limit.text, limit.rate_kg_h > limit.limit_kg_h ? "fault" : "hint"));
  fill("history", state.events.map((event) => ({ ...event, chosen: event === chosen })), (event) => row(
    [when(event.start), element("td", event.open ? "open" : when(event.stop), event.open && !event.planned ? "fault" : ""), event.summary],
    event.chosen, () => { picked = picked === event.id ? null : event.id; refresh(); }));
  return showOnMap(state, chosen);
});
