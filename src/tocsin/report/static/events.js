const details = [...document.querySelectorAll(".detail")];
let chosen = null, fits = [];

const readings = timeline({
  drawClear: [(plot) => {
    const { ctx, bbox } = plot;
    const shade = ({ start, end }, colour, share) => {
      const [left, right] = [start, end].map((time) =>
        Math.min(Math.max(plot.valToPos(time, "x", true), bbox.left), bbox.left + bbox.width));
      ctx.fillStyle = colour;
      ctx.fillRect(left, bbox.top + bbox.height * (1 - share), right - left, bbox.height * share);
    };
    ctx.save();
    for (const event of DATA.events) {
      shade(event, event === chosen ? "#f9731655" : event.planned ? "#8a96a333" : "#f9731622", 1);
    }
    for (const release of DATA.truth) shade(release, GREEN, 0.02);
    ctx.restore();
  }],
});

function eventMap() {
  const map = siteMap("map", DATA.faulty), layers = L.layerGroup().addTo(map);
  const showWind = corner(map, "topright");
  corner(map, "bottomright")(
    ...regionKeys(),
    ...(DATA.truth.length ? [swatch(GREEN, "true source")] : []));
  return (event) => {
    layers.clearLayers();
    const view = drawFindings(event.findings, layers);
    for (const { start, end, x_m, y_m } of DATA.truth) {
      if (x_m != null && start < event.end && end > event.start) {
        L.circleMarker(at(x_m, y_m), { radius: 4, color: GREEN, weight: 2, fill: false }).addTo(layers);
      }
    }
    map.fitBounds(view, { animate: false });
    showWind(...windKey(event.wind));
  };
}

function showFit(fit) {
  const panel = document.getElementById("fit");
  for (const plot of fits) plot.destroy();
  const cells = (fit?.names ?? []).map(() => element("div"));
  panel.replaceChildren(...cells);
  const range = fit && [0, 1.05 * Math.max(...fit.observed.flat(), ...(fit.fitted ?? []).flat())];
  fits = cells.map((cell, k) => {
    const lines = [{ values: fit.observed[k], stroke: INK }];
    if (fit.fitted) lines.push({ values: fit.fitted[k], stroke: "#f97316" });
    return chart(cell, fit.times, lines, { title: fit.names[k], height: 140, legend: false, range });
  });
}

if (DATA.events.length) {
  const showOnMap = SITE.area ? eventMap() : () => {};
  chooser(Math.max(DATA.events.findLastIndex((event) => !event.planned), 0), (index) => {
    chosen = DATA.events[index];
    details.forEach((detail, k) => { detail.hidden = k !== index; });
    showOnMap(chosen);
    showFit(chosen.fit);
    if (readings.scales.x.min != null) readings.redraw(false);
  });
}

if (DATA.blind) {
  const map = siteMap("blind", DATA.faulty), when = document.getElementById("when");
  const finite = DATA.blind.best.values.flat().filter((rate) => rate != null).sort((a, b) => a - b);
  const least = 10 ** Math.ceil(Math.log10(finite[finite.length >> 2] ?? 1));
  const levels = [1, 3, 10, 30, 100].map((step) => step * least);
  const colours = ["#ffffff", "#e3e9f0", "#c0cbd9", "#93a3b8", "#62738c", "#2f3b4d"];
  corner(map, "bottomright")(
    ...levels.map((level, k) => swatch(colours[k], `under ${short(level)} kg/h`)),
    swatch(colours[5], "more, or never"));
  let layer;
  when.onchange = () => {
    layer?.remove();
    layer = levelLayer(DATA.blind[when.value], levels, colours, 1e3 * levels[4]).addTo(map);
  };
  when.onchange();
}
