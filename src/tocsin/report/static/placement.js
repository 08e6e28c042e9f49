const map = siteMap("map"), dots = L.canvas({ pane: "raster" });
const line = (points) => points.map(([x, y]) => at(x, y));
for (const [x, y] of DATA.candidates) L.circleMarker(at(x, y), { renderer: dots, radius: 2, stroke: false, fillColor: INK, fillOpacity: 0.35 }).addTo(map);
L.polyline(DATA.fence.map(line), { color: INK, weight: 1.2, interactive: false }).addTo(map);
L.polygon(DATA.forbidden.map(line), { color: "#b42318", weight: 1, fillOpacity: 0.12, interactive: false }).addTo(map);

// Levels are whole powers of ten, of which the highest is at or above the planned rates.
const least = siteMap("least"), shade = L.layerGroup().addTo(least), share = document.getElementById("share");
const levels = [-3, -2, -1, 0].map((step) => 10 ** (Math.ceil(Math.log10(DATA.rates[1])) + step));
const shades = ["#1a7f4b", "#74c08a", "#d5ecc0", "#fdd49e", "#e9765b"];
corner(least, "bottomright")(...shades.map((colour, k) => swatch(colour, k < 4 ? `under ${short(levels[k])} kg/h` : "larger, or none")));
share.onchange = () => shade.clearLayers().addLayer(levelLayer(DATA.least[share.value], levels, shades, 1e6 * levels[3]));
share.onchange();

function curve(id, label, scale, top, lines) {
  const parent = document.getElementById(id), grid = { stroke: "#eef1f4", width: 1 }, font = "11px system-ui";
  const shown = lines.filter(([name]) => DATA.curve[name].some((value) => value != null));
  const plot = new uPlot({
    width: parent.clientWidth, height: top ? 250 : 170,
    scales: { x: { time: false }, y: { range: (_, __, high) => [0, top ?? (1.05 * high || 1)] } },
    axes: [{ grid, font, size: 30, incrs: [1, 2, 5, 10, 20, 50] }, { grid, font, label, labelFont: font }],
    series: [{ label: "Sensors" }, ...shown.map(([, label, stroke, dash]) => ({ label, stroke, dash, width: 2 }))],
  }, [DATA.curve.sensors, ...shown.map(([name]) => DATA.curve[name].map((v) => v && Number(short(scale * v))))], parent);
  new ResizeObserver(() => plot.setSize({ width: parent.clientWidth, height: plot.height })).observe(parent);
}

curve("shares", "% of releases", 100, 100, [
  ["detected", "Seen", PALETTE[0]], ["detected_one_lost", "With one lost", PALETTE[0], [4, 4]], ["right_source", "Right source", GREEN],
]);
curve("errors", "m", 1, null, [["mean_error_m", "Mean error", ACCENT]]);
