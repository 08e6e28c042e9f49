const { times, step_s, level, struck, probability, rain } = DATA.series;
const byId = (id) => document.getElementById(id);
const cursor = { sync: { key: "time" }, y: false };
let chosen = null;

// A band for each zone, in which a higher level is drawn over a lower one.
function strips() {
  const count = DATA.zones.length;
  const draw = (plot) => {
    const { ctx, bbox } = plot, band = bbox.height / count, x = (t) => plot.valToPos(t, "x", true);
    const shown = times.map((_, k) => k).filter((k) => x(times[k] + step_s) >= bbox.left && x(times[k]) <= bbox.left + bbox.width);
    const width = Math.max(x(times[0] + step_s) - x(times[0]), 2 * devicePixelRatio);
    ctx.save();
    ctx.clip(new Path2D(`M${bbox.left} ${bbox.top}h${bbox.width}v${bbox.height}h${-bbox.width}z`));
    level.forEach((levels, zone) => {
      const fill = (colour, test, from, share) => {
        ctx.fillStyle = colour;
        for (const k of shown) if (test(k)) ctx.fillRect(x(times[k]), bbox.top + band * (zone + from), width, band * share);
      };
      for (const value of [0, -1, 1, 2, 3]) fill(COLOURS[value], (k) => levels[k] === value, 0.05, 0.6);
      fill(INK, (k) => struck[zone][k], 0.68, 0.2);
    });
    ctx.fillStyle = PALETTE[0];
    if (chosen) ctx.fillRect(x(chosen.stamp) - 1, bbox.top, 1, bbox.height);
    ctx.restore();
  };
  const names = DATA.zones.map((name, k) => (k === count - 1 ? "All" : name.slice(0, 9)));
  const axis = { splits: () => names.map((_, k) => count - k - 0.4), values: () => names, grid: { show: false } };
  return chart(byId("strips"), times, [{ values: times.map(() => null) }], {
    height: 50 + count * (count > 12 ? 14 : 30), legend: false, range: [0, count], linear: true, cursor, axis,
    hooks: { draw: [draw] },
  });
}

const bands = strips();
if (probability.at(-1).some((value) => value != null)) {
  const lines = probability.map((values, k) => {
    const region = k === probability.length - 1;
    return { label: DATA.zones[k], values, show: region, stroke: region ? INK : PALETTE[k % PALETTE.length] };
  });
  chart(byId("probability"), times, lines.slice(-13), { height: 150, range: [0, 1], linear: true, unit: "Probability", cursor });
}
chart(byId("rain"), times, [{ label: "Wettest gauge", values: rain, stroke: PALETTE[0] }], { height: 150, cursor });

function showLevels(moment) {
  byId("peak").textContent = `Levels for ${moment.peak}`;
  const order = DATA.zones.map((_, zone) => zone).sort((a, b) => moment.levels[b] - moment.levels[a]);
  byId("levels").replaceChildren(...order.map((zone) => {
    const row = element("tr"), state = element("td", levelName(moment.levels[zone]), "keep");
    state.prepend(element("span", "", `dot level${moment.levels[zone]}`));
    state.append(element("small", moment.kinds[zone].map((kind) => ` · ${kind}`).join("")));
    row.append(element("td", DATA.zones[zone]), state, element("td", moment.chances[zone], "n"), element("td", moment.drivers[zone] ?? ""));
    return row;
  }));
}

const showOnMap = SITE.area ? zoneMap(...levelKeys(), swatch(INK, "emergency")) : () => {};
chooser(DATA.moments[0].highest ? 0 : Math.min(1, DATA.moments.length - 1), (index) => {
  chosen = DATA.moments[index];
  showOnMap(chosen);
  showLevels(chosen);
  if (bands.scales.x.min != null) bands.redraw(false);
});

for (const [scope, { forecast, observed, cases }] of Object.entries(DATA.reliability ?? {})) {
  const font = "11px system-ui", grid = { stroke: "#eef1f4", width: 1 };
  const diagonal = (plot) => {
    const { ctx, bbox } = plot;
    ctx.strokeStyle = GREY;
    ctx.stroke(new Path2D(`M${bbox.left} ${bbox.top + bbox.height}l${bbox.width} ${-bbox.height}`));
  };
  new uPlot({
    title: "Reliability", width: 300, height: 260, hooks: { drawClear: [diagonal] },
    scales: { x: { time: false, range: [0, 1] }, y: { range: [0, 1] } },
    axes: ["Probability given", "Share that happened"].map((label) => ({ label, font, labelFont: font, grid, size: 34, labelSize: 14 })),
    series: [{ label: "Given" }, { label: "Cases", stroke: ACCENT, points: { show: true, size: 7 }, value: (_, __, ___, k) => cases[k] ?? "" }],
  }, [forecast, observed], byId(`reliability-${scope}`));
}
