// Users' text reaches the page as text nodes and input values only, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const { clusters } = data;
const $ = (selector, within = document) => within.querySelector(selector);
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const colour = (n) => `hsl(${(n * 137.5 + 210) % 360} 62% ${n % 2 ? 34 : 44}%)`;
const EXAMPLES = 4, MARGIN = 120, NOVEL = "<novel>", STORE = `relsieve-${data.id}`;

// What the user has decided. It outlasts a reload, where the browser allows that.
let choices = clusters.map(() => ({ name: "", into: null, swapped: false, dropped: false, leftOut: [] }));
try {
  choices = JSON.parse(localStorage.getItem(STORE)) ?? choices;
} catch {}

const root = (n) => (choices[n].into === null ? n : root(choices[n].into));
const isDropped = (n) => choices[n].dropped || (choices[n].into !== null && isDropped(choices[n].into));
const nameOf = (n) => choices[root(n)].name.trim();
const isNamed = (n) => !isDropped(n) && !["", NOVEL].includes(nameOf(n));

// A row is its text, the head's and the tail's offsets, and their types.
function rowsOf(n) {
  const { rows } = clusters[n];
  return choices[n].swapped ? rows.map(([text, a, b, c, d, s, t]) => [text, c, d, a, b, t, s]) : rows;
}

function labelledRows() {
  return [...clusters.keys()].flatMap((n) =>
    rowsOf(n)
      .filter((_, place) => isNamed(n) && !choices[n].leftOut.includes(place))
      .map(([text, ...parts]) => ({
        text,
        head: { start: parts[0], end: parts[1], type: parts[4] ?? undefined },
        tail: { start: parts[2], end: parts[3], type: parts[5] ?? undefined },
        relation: nameOf(n),
      })),
  );
}

function sentence([text, ...parts]) {
  const edges = parts.slice(0, 4);
  const characters = Array.from(text); // offsets count characters, not UTF-16 units
  const cuts = [...new Set([0, ...edges, characters.length])].sort((a, b) => a - b);
  const line = document.createElement("span");
  cuts.slice(1).forEach((end, n) => {
    const part = characters.slice(cuts[n], end);
    if (part.length > 2 * MARGIN) part.splice(MARGIN, part.length - 2 * MARGIN, " … ");
    const roles = ["head", "tail"].filter((_, role) => edges[2 * role] < end && end <= edges[2 * role + 1]);
    const mark = Object.assign(document.createElement("mark"), { className: roles.join(" "), textContent: part.join("") });
    line.append(roles.length ? mark : part.join(""));
  });
  return line;
}

function showExamples(card, n, more) {
  const list = $("ul", card), rows = rowsOf(n), first = list.children.length;
  rows.slice(first, first + more).forEach((row, offset) => {
    const place = first + offset;
    const item = list.appendChild(document.createElement("li"));
    const box = Object.assign(document.createElement("input"), {
      type: "checkbox", title: "Keep this row", checked: !choices[n].leftOut.includes(place),
    });
    item.classList.toggle("left-out", !box.checked);
    item.appendChild(document.createElement("label")).append(box, sentence(row));
    box.onchange = () => {
      item.classList.toggle("left-out", !box.checked);
      const others = choices[n].leftOut.filter((other) => other !== place);
      choose(n, { leftOut: box.checked ? others : [...others, place] });
    };
  });
  $(".more", card).hidden = list.children.length === rows.length;
}

function makeCard({ size, rows, phrases, nearest }, n) {
  const card = $("#card").content.firstElementChild.cloneNode(true);
  const held = rows.length < size ? `, the ${rows.length.toLocaleString("en")} most typical here` : "";
  $(".badge", card).textContent = n;
  $(".size", card).textContent = count(size, "row") + held;
  $(".nearest", card).textContent = `nearest known: ${nearest[0]} (${Math.round((100 * nearest[1]) / size)}%)`;
  $(".phrases", card).textContent = phrases.length ? `Typical: ${phrases.join(" · ")}` : "";
  Object.assign($(".suggestion", card), {
    hidden: !phrases.length, textContent: `Use “${phrases[0]}”`, onclick: () => choose(n, { name: phrases[0] }),
  });
  Object.assign($(".name", card), {
    ariaLabel: `Name of cluster ${n}`, oninput: ({ target }) => choose(n, { name: target.value }),
  });
  Object.assign($(".merge", card), {
    ariaLabel: `Merge cluster ${n}`,
    onchange: ({ target }) => choose(n, { into: target.value === "" ? null : Number(target.value) }),
  });
  $(".swap", card).onclick = () => {
    const shown = $("ul", card).children.length;
    choose(n, { swapped: !choices[n].swapped });
    $("ul", card).replaceChildren();
    showExamples(card, n, shown);
  };
  $(".drop", card).onclick = () => choose(n, { dropped: !choices[n].dropped });
  $(".more", card).onclick = () => showExamples(card, n, 5 * EXAMPLES);
  showExamples(card, n, EXAMPLES);
  return $("#clusters").appendChild(card);
}

function refreshCard(card, n) {
  const { into, dropped } = choices[n], name = $(".name", card);
  // A cluster cannot be merged into one that is, in the end, merged into it.
  const leadsHere = (other) => other === n || (choices[other].into !== null && leadsHere(choices[other].into));
  const targets = [...clusters.keys()].filter((other) => !leadsHere(other));
  $(".merge", card).replaceChildren(
    new Option(into === null ? "Merge into…" : "Keep apart", ""),
    ...targets.map((other) => new Option(`into ${other} ${nameOf(other)}`, other, false, other === into)),
  );
  if (name !== document.activeElement) name.value = choices[root(n)].name;
  name.disabled = $(".suggestion", card).disabled = into !== null || dropped;
  name.setCustomValidity(nameOf(n) === NOVEL ? `${NOVEL} cannot be taught` : "");
  $(".drop", card).textContent = dropped ? "Restore" : "Drop";
  $(".badge", card).style.background = colour(root(n));
  card.classList.toggle("dropped", isDropped(n));
}

const map = $("#map"), PAD = 40, RADIUS = data.novel.length < 200 ? 10 : 5;
const placed = ([x, y]) => [x, y].map((share) => PAD + share * (map.width - 2 * PAD));

function drawMap() {
  const pen = map.getContext("2d");
  const dot = (point, fill) => {
    pen.fillStyle = fill;
    pen.beginPath();
    pen.arc(...placed(point), RADIUS, 0, 2 * Math.PI);
    pen.fill();
  };
  pen.clearRect(0, 0, map.width, map.height);
  for (const point of data.known) dot(point, "#c9ced6");
  const kept = data.novel.filter((point) => !isDropped(point[2]));
  for (const point of kept) dot(point, colour(root(point[2])));
  Object.assign(pen, { font: "bold 28px system-ui, sans-serif", textAlign: "center", lineWidth: 7, lineJoin: "round", strokeStyle: "white", fillStyle: "#1c2128" });
  for (const n of clusters.keys()) {
    const own = kept.filter((point) => point[2] === n);
    if (!own.length) continue;
    const middle = placed([0, 1].map((axis) => own.map((point) => point[axis]).sort((a, b) => a - b)[own.length >> 1]));
    const label = nameOf(n).slice(0, 24) || String(n), half = pen.measureText(label).width / 2 + 8;
    middle[0] = Math.min(Math.max(middle[0], half), map.width - half);
    pen.strokeText(label, ...middle);
    pen.fillText(label, ...middle);
  }
}

function pointedAt({ offsetX, offsetY }) {
  const scale = map.width / map.clientWidth;
  const away = (point) => Math.hypot(placed(point)[0] - offsetX * scale, placed(point)[1] - offsetY * scale);
  return [...data.novel, ...data.known].filter((point) => away(point) < 25).sort((a, b) => away(a) - away(b))[0];
}

map.onmousemove = (event) => {
  const [, , group, row] = pointedAt(event) ?? [];
  if (typeof group === "string") $("#pointed").replaceChildren(`Known, ${group}: `, sentence(row));
  else if (group !== undefined) $("#pointed").replaceChildren(`Cluster ${group}: `, sentence(rowsOf(group)[row]));
};
map.onclick = (event) => {
  const [, , group] = pointedAt(event) ?? [];
  if (typeof group === "number") cards[group].scrollIntoView();
};

$("#download").onclick = () => {
  const lines = labelledRows().map((row) => `${JSON.stringify(row)}\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  Object.assign(document.createElement("a"), { href, download: "labelled.jsonl" }).click();
};

function choose(n, change) {
  Object.assign(choices[n], change);
  try {
    localStorage.setItem(STORE, JSON.stringify(choices));
  } catch {}
  refresh();
}

function refresh() {
  const rows = labelledRows(), relations = new Set(rows.map((row) => row.relation));
  cards.forEach(refreshCard);
  drawMap();
  $("#download").disabled = !rows.length;
  $("#status").textContent = rows.length
    ? `${count(rows.length, "row")} of ${count(relations.size, "named relation")}`
    : clusters.length ? "Name a cluster to download its rows" : "";
}

const novel = clusters.reduce((sum, { size }) => sum + size, 0);
$("#summary").textContent = novel
  ? `${novel.toLocaleString("en")} of ${count(data.total, "row")} fit no known relation, in ${count(clusters.length, "cluster")}.`
  : `None of ${count(data.total, "row")} is novel. A higher false alarm rate flags more.`;
$("main").hidden = !novel;
const cards = clusters.map(makeCard);
refresh();
