"use strict";
// The page is complete without this script. It adds the search, the details of a dot, and highlighting.
const { names, details, index } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const [map, tip, halo, pin, query, found] = ["map", "tip", "halo", "pin", "query", "found"].map(byId);
const buttons = document.querySelectorAll(".legend button");
const REACH = 24; // Pixels from a dot within which the pointer picks it.
const MOST_MATCHES = 6;
const OFF_THE_MAP = 255;

const unpack = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const [labelBytes, places] = [index.labels, index.places].map(unpack);
const dotOfRow = new Map(details.rows.map((row, dot) => [row, dot]));
const withCommas = (number) => number.toLocaleString("en");

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text; // Never innerHTML: cells are the user's text.
  return child;
}

// What is known of a row. Rows count from 1.

function clusterOf(row) {
  if (dotOfRow.has(row)) return details.labels[dotOfRow.get(row)];
  const at = (row - 1) * index.labelBytes;
  return labelBytes[at] + (index.labelBytes === 2 ? 256 * labelBytes[at + 1] : 0) - 1;
}

function placeOf(row) {
  if (dotOfRow.has(row)) return details.dots[dotOfRow.get(row)];
  const [x, y] = places.subarray(2 * row - 2, 2 * row);
  return x === undefined || x === OFF_THE_MAP ? null : [x / 2.5, y / 2.5];
}

function cellsOf(row) {
  if (!dotOfRow.has(row)) return (index.ids[row - 1] ?? []).map((id, column) => [index.idColumns[column], id]);
  const cells = details.cells[dotOfRow.get(row)];
  return details.columnsOfCluster[clusterOf(row)].map((column, place) => [details.columns[column], cells[place]]);
}

function describe(parent, row) {
  const cluster = clusterOf(row);
  add(parent, "b", `Row ${withCommas(row)} · ${cluster < 0 ? "in no cluster" : `cluster ${cluster}`}`);
  add(parent, "p", cluster < 0 ? "It has no measurements, or is a row of totals." : names[cluster]);
  const cells = cellsOf(row);
  const list = cells.length ? add(parent, "dl") : null;
  for (const [name, cell] of cells) {
    const pair = add(list, "div");
    add(pair, "dt", name);
    add(pair, "dd", cell);
  }
  if (details.filled[dotOfRow.get(row)]) add(parent, "p", "This row has a gap.");
}

function mark(element, place) {
  element.hidden = !place;
  if (place) Object.assign(element.style, { left: `${place[0]}%`, top: `${place[1]}%` });
}

// The details of a dot

function nearestDot(event, box) {
  let best = -1;
  let least = REACH;
  details.dots.forEach(([x, y], dot) => {
    const away = Math.hypot(box.left + (x * box.width) / 100 - event.clientX, box.top + (y * box.height) / 100 - event.clientY);
    if (away < least) [best, least] = [dot, away];
  });
  return best;
}

function closeTip() {
  tip.hidden = halo.hidden = true;
}

function point(event) {
  const box = map.getBoundingClientRect();
  const dot = map.contains(event.target) ? nearestDot(event, box) : -1;
  if (dot < 0) return closeTip();
  tip.hidden = false;
  tip.replaceChildren();
  describe(tip, details.rows[dot]);
  mark(halo, details.dots[dot]);
  const x = (details.dots[dot][0] * box.width) / 100;
  const y = (details.dots[dot][1] * box.height) / 100;
  // Below the dot if there is room and above it if not, but always inside the window.
  const { clientWidth, clientHeight } = document.documentElement;
  const left = Math.max(8 - box.left, Math.min(x + 14, clientWidth - box.left - tip.offsetWidth - 8));
  const fitsBelow = box.top + y + 22 + tip.offsetHeight < clientHeight;
  const top = fitsBelow ? y + 14 : Math.max(8 - box.top, y - 14 - tip.offsetHeight);
  Object.assign(tip.style, { left: `${left}px`, top: `${top}px` });
}

map.addEventListener("pointermove", point);
map.addEventListener("mouseleave", closeTip);
document.addEventListener("pointerdown", point); // A tap away from every dot closes the details.
document.addEventListener("keydown", (event) => event.key === "Escape" && closeTip());

// Lighting up one cluster

let chosen = null;

function highlight(cluster) {
  for (const each of map.querySelectorAll("[data-cluster]")) {
    each.classList.toggle("dim", cluster !== null && Number(each.dataset.cluster) !== cluster);
  }
}

function choose(cluster) {
  chosen = cluster;
  highlight(cluster);
  for (const button of buttons) button.setAttribute("aria-pressed", Number(button.dataset.cluster) === cluster);
}

for (const button of buttons) {
  const cluster = Number(button.dataset.cluster);
  button.addEventListener("pointerenter", (event) => event.pointerType === "mouse" && highlight(cluster));
  button.addEventListener("pointerleave", () => highlight(chosen));
  button.addEventListener("click", () => {
    choose(cluster === chosen ? null : cluster);
    map.scrollIntoView({ block: "nearest" });
  });
}

// The search

function rowNumberIn(text) {
  return /^\d[\d, ]*$/.test(text) ? Number(text.replace(/\D/g, "")) : 0;
}

// The rows with exactly that ID, then the row of that number, then the rows whose ID holds the text.
function matches(text) {
  const wanted = text.toLowerCase();
  const exact = [];
  const partial = [];
  index.ids.forEach((ids, at) => {
    if (ids.some((id) => id.toLowerCase() === wanted)) exact.push(at + 1);
    else if (ids.some((id) => id.toLowerCase().includes(wanted))) partial.push(at + 1);
  });
  const row = rowNumberIn(text);
  if ((row >= 1 && row <= index.labelled) || dotOfRow.has(row)) exact.push(row);
  return exact.length ? [...new Set(exact)] : partial;
}

function whyNotFound(text) {
  const row = rowNumberIn(text);
  const beyondIds = index.idColumns.length && index.ids.length < index.total;
  if (beyondIds || (row > index.labelled && row <= index.total)) return "Not among the rows that the search knows.";
  return `No row matches. The table has ${withCommas(index.total)} rows.`;
}

function search() {
  const text = query.value.trim();
  const rows = text ? matches(text) : [];
  found.replaceChildren();
  if (text && !rows.length) add(found, "p", whyNotFound(text));
  for (const row of rows.slice(0, MOST_MATCHES)) {
    const card = add(found, "div");
    card.className = `panel c${clusterOf(row)}`;
    describe(card, row);
  }
  if (rows.length > MOST_MATCHES) add(found, "p", `${withCommas(rows.length - MOST_MATCHES)} more rows match.`);
  mark(pin, rows.length ? placeOf(rows[0]) : null);
  choose(rows.length && clusterOf(rows[0]) >= 0 ? clusterOf(rows[0]) : null);
}

query.addEventListener("input", search);
byId("search").hidden = false;

// In a notebook's frame, a link to "#rules" would load the notebook's own address.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    if (location.protocol !== "about:") return;
    event.preventDefault();
    byId(link.getAttribute("href").slice(1)).scrollIntoView();
  });
}
