// A rain region's levels, on a map.
const COLOURS = { "-1": "#c4cad1", 0: "#eaf4ec", 1: "#f7d74a", 2: "#f08c2e", 3: "#c92f1d" };
const levelName = (index) => DATA.levels[index] ?? "no data";

const levelKeys = () => [...[3, 2, 1, 0, -1].map((index) => swatch(COLOURS[index], levelName(index))), swatch(PALETTE[0], "rain in 24 h")];

function zoneMap(...keys) {
  const map = siteMap("map"), layers = L.layerGroup().addTo(map);
  corner(map, "bottomright")(...keys);
  return (moment) => {
    layers.clearLayers();
    SITE.outlines.forEach((parts, zone) => {
      const rings = parts.map((part) => part.map((ring) => ring.map(([x, y]) => at(x, y))));
      L.polygon(rings, { color: GREY, weight: 1, fillColor: COLOURS[moment.levels[zone]], fillOpacity: 0.65 })
        .bindTooltip(element("span", DATA.zones[zone]), { permanent: SITE.outlines.length <= 16, direction: "center", className: "name" })
        .addTo(layers);
    });
    const scale = Math.min(1, 8 / Math.sqrt(SITE.gauges.length));
    SITE.gauges.forEach(([name, x, y], gauge) => {
      const mm = moment.rain[gauge];
      if (x == null) return;
      L.circleMarker(at(x, y), { radius: 2 + scale * Math.sqrt(mm ?? 0), color: mm == null ? GREY : PALETTE[0], weight: 1, fillOpacity: mm == null ? 0 : 0.45 })
        .bindTooltip(element("span", `${name}: ${mm == null ? "no reading" : `${mm} mm`}`)).addTo(layers);
    });
    for (const [x, y] of moment.emergencies ?? []) {
      L.circleMarker(at(x, y), { radius: 3, color: "#fff", weight: 1, fillColor: INK, fillOpacity: 1, interactive: false }).addTo(layers);
    }
  };
}
