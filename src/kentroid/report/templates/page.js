"use strict";
// The page is complete without this script. It adds the map's details on hover, and highlighting.
const data = JSON.parse(document.getElementById("hover").textContent);
const [map, tip, halo] = ["map", "tip", "halo"].map((id) => document.getElementById(id));
const REACH = 24; // Pixels from a dot within which the pointer picks it.

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text; // Never innerHTML: cells are the user's text.
  return child;
}

function nearestDot(event, box) {
  let best = -1;
  let least = REACH;
  data.dots.forEach(([x, y], i) => {
    const away = Math.hypot(box.left + (x * box.width) / 100 - event.clientX, box.top + (y * box.height) / 100 - event.clientY);
    if (away < least) [best, least] = [i, away];
  });
  return best;
}

function describe(i) {
  tip.replaceChildren();
  add(tip, "b", `Row ${data.rows[i].toLocaleString("en")} · cluster ${data.labels[i]}`);
  const list = add(tip, "dl");
  data.columns.forEach((name, column) => {
    add(list, "dt", name);
    add(list, "dd", data.cells[i][column]);
  });
  if (data.filled[i]) add(tip, "p", "A gap in this row was filled.");
}

function point(event) {
  const box = map.getBoundingClientRect();
  const i = nearestDot(event, box);
  tip.hidden = halo.hidden = i < 0;
  if (i < 0) return;
  describe(i);
  const x = (data.dots[i][0] * box.width) / 100;
  const y = (data.dots[i][1] * box.height) / 100;
  Object.assign(halo.style, { left: `${x}px`, top: `${y}px` });
  // Below the dot if there is room and above it if not, but always inside the window.
  const { clientWidth, clientHeight } = document.documentElement;
  const left = Math.max(8 - box.left, Math.min(x + 14, clientWidth - box.left - tip.offsetWidth - 8));
  const fitsBelow = box.top + y + 22 + tip.offsetHeight < clientHeight;
  const top = fitsBelow ? y + 14 : Math.max(8 - box.top, y - 14 - tip.offsetHeight);
  Object.assign(tip.style, { left: `${left}px`, top: `${top}px` });
}

function highlight(cluster) {
  for (const mark of map.querySelectorAll("[data-cluster]")) {
    mark.classList.toggle("dim", cluster !== null && mark.dataset.cluster !== cluster);
  }
}

map.addEventListener("pointermove", point);
document.addEventListener("pointerdown", point); // A tap away from every dot closes the details.
map.addEventListener("mouseleave", () => (tip.hidden = halo.hidden = true));
for (const item of document.querySelectorAll(".roll li")) {
  for (const type of ["mouseenter", "focus"]) item.addEventListener(type, () => highlight(item.dataset.cluster));
  for (const type of ["mouseleave", "blur"]) item.addEventListener(type, () => highlight(null));
}
