// Where an event's sources may be, on a map.
const REGIONS = [[50, HEAT[4]], [75, HEAT[3]], [90, HEAT[1]]];
const regionKeys = () => REGIONS.map(([share, colour]) => swatch(colour, `${share}% region`));

// Returns bounds that hold the site and the sources.
function drawFindings(findings, layers) {
  const view = box(SITE.area);
  for (const { surface, x, y, label, status } of findings) {
    rasterLayer(surface, (value) => REGIONS.find(([share]) => value < share)?.[1]).addTo(layers);
    if (status === "undetermined") continue;
    L.circleMarker(at(x, y), { radius: 3, color: INK, fillOpacity: 1, weight: 1 })
      .bindTooltip(element("span", label)).addTo(layers);
    view.extend(at(x, y));
  }
  return view;
}
