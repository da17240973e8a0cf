// Names and strings come from hostile files, so they reach the page only as text nodes.

const MOST_MEMBERS = 200;
const VERDICTS = ["malicious", "suspicious", "incomplete", "clean"];
const $ = (selector) => document.querySelector(selector);

let queue = [];
let current = 0;
const answered = [];

// The link that the server prints carries the token after the #, which browsers send to no one.
const linkedToken = new URLSearchParams(location.hash.slice(1)).get("token");
if (linkedToken) {
  sessionStorage.token = linkedToken;
  history.replaceState(null, "", location.pathname);
}

function visible(text) {
  return String(text).replace(/\p{C}/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.map((child) => (child instanceof Node ? child : visible(child))));
  return made;
}

const badge = (word) => element("span", { className: `badge ${word}` }, word);
const faint = (text) => element("span", { className: "faint" }, text);
const percent = (share) => `${Math.round(100 * share)}%`;

function say(message, isWarning = false) {
  $("#status").replaceChildren(element("span", { className: isWarning ? "warning" : "" }, message));
}

async function call(method, path, body) {
  const headers = sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  if (body instanceof File) headers["Content-Type"] = "application/octet-stream";
  const response = await fetch(path, { method, headers, body: body instanceof File ? body : JSON.stringify(body) });
  if (response.status === 401) {
    $("#unlock").hidden = false;
    throw new Error(sessionStorage.token ? "That is not the server's token." : "Give the token to review files.");
  }
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const answer = await (isJson ? response.json() : response.text());
  if (!response.ok) throw new Error(answer.error ?? answer);
  return answer;
}

// Actions run one after another, so that fast typing answers the rows in order.
let turn = Promise.resolve();
function act(action) {
  turn = turn.then(action).catch((error) => say(error.message, true));
}

function reportTree(report, container = "") {
  const facts = [report.type];
  if (report.score !== null) facts.push(`score ${report.score.toFixed(3)}`);
  if (report.unsure) facts.push("unsure");
  const heading = [badge(report.verdict), " ", report.path.slice(container.length), " ", faint(facts.join(", "))];
  const line = (e) => element("li", {}, faint(`${e.layer}: ${e.name}: `), e.detail);
  const notes = report.evidence.filter((e) => e.level === "note").map(line);
  const reasons = [
    ...report.evidence.filter((e) => e.level !== "note").map(line),
    ...(container ? [] : report.gaps.slice(0, MOST_MEMBERS)).map((gap) =>
      element("li", { className: "warning" }, `not read (${gap.reason}): ${gap.detail}`)),
  ];
  if (!reasons.length && !notes.length && !report.members.length) return element("div", { className: "leaf" }, ...heading);
  const folded = element("details", { className: "notes", hidden: !notes.length },
    element("summary", {}, `Reasons and notes (${notes.length})`), element("ul", {}, ...notes));

  const worstFirst = report.members.toSorted((a, b) => VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict));
  const members = worstFirst.slice(0, MOST_MEMBERS).map((member) => reportTree(member, `${report.path}!`));
  const hidden = worstFirst.length - members.length;
  if (hidden) members.push(element("div", { className: "leaf faint" }, `and ${hidden} more, none of them worse`));
  const open = !container || report.verdict !== "clean";
  return element("details", { open }, element("summary", {}, ...heading), element("ul", {}, ...reasons), folded, ...members);
}

async function scan(files) {
  $("#report").replaceChildren();
  for (const file of files) {
    say(`Scanning ${file.name}…`);
    $("#report").append(reportTree(await call("POST", `scan?name=${encodeURIComponent(file.name)}`, file)));
  }
  say("");
}

function showQueue() {
  const rows = queue.map((item, index) => {
    const choose = (label) => element("button", { onclick: () => act(() => answer(label, index)) }, label);
    const cells = [
      [element("span", { title: `SHA-256 ${item.sha256}` }, item.path)],
      [item.score.toFixed(3)],
      [item.credibility?.toFixed(2) ?? ""],
      [item.alike || ""],
      [item.reason],
      item.answer ? [badge(item.answer)] : [choose("malicious"), choose("clean")],
    ];
    return element("tr", { ariaCurrent: index === current }, ...cells.map((cell) => element("td", {}, ...cell)));
  });
  $("#queue tbody").replaceChildren(...rows);
  $("#queue").hidden = !rows.length;
  $("#empty").hidden = rows.length > 0;
}

function moveTo(index) {
  current = Math.max(0, Math.min(index, queue.length - 1));
  showQueue();
  $("#queue [aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

async function answer(label, index = current) {
  const item = queue[index];
  if (!item) return;
  await call("POST", "labels", { sha256: item.sha256, label });
  item.answer = label;
  if (!answered.includes(item)) answered.push(item);
  say(`${item.path} is ${label}.`);
  moveTo(index + 1);
}

async function undo() {
  const item = answered.at(-1);
  if (!item) return;
  await call("DELETE", `labels/${item.sha256}`);
  answered.pop().answer = null;
  say(`Took back the label of ${item.path}.`);
  moveTo(queue.indexOf(item));
}

function driftLine({ model, alarm, files, unsure_share: share, usual_share: usual }) {
  if (share === null || usual === null) return element("p", {}, `${model}: too few new files to tell.`);
  const state = alarm ? element("span", { className: "warning" }, "drift alarm") : "no sign of drift";
  return element("p", {}, `${model}: `, state, faint(` (unsure of ${percent(share)} of the latest ${files}; ${percent(usual)} is usual)`));
}

async function refresh() {
  const health = await call("GET", "health");
  const layers = Object.keys(health.layers);
  const warnings = [health.degraded && `degraded: lacks ${health.missing.join(", ")}`, health.update_error];
  $("#health").replaceChildren(
    element("span", { title: layers.join(", ") }, `${layers.length} layers in use `),
    element("span", { className: "warning" }, warnings.filter(Boolean).join("; ")),
  );
  const review = await call("GET", "review?limit=50");
  $("#unlock").hidden = true;
  $("#drift").replaceChildren(...(review.recorded ? review.drift.map(driftLine) : [faint("No files are recorded yet.")]));
  $("#chart").innerHTML = await call("GET", "review/chart"); // the server has escaped it
  [queue, current] = [review.queue, 0];
  showQueue();
}

function onPress(button, work) {
  button.onclick = () => {
    button.disabled = true;
    act(async () => {
      try {
        say("Working…");
        const outcome = await work();
        await refresh();
        say(outcome);
      } finally {
        button.disabled = false;
      }
    });
  };
}

onPress($("#adapt"), async () =>
  (await call("POST", "adapt")).map((each) => `${each.version ?? each.model}: ${each.outcome}. ${each.detail}`).join(" "));
onPress($("#rollback"), async () => {
  const { model, live } = await call("POST", "rollback");
  return live ? `Rolled back to ${live}.` : `${model} is no longer in use.`;
});

const KEYS = {
  j: () => moveTo(current + 1),
  k: () => moveTo(current - 1),
  ArrowDown: () => moveTo(current + 1),
  ArrowUp: () => moveTo(current - 1),
  m: () => answer("malicious"),
  c: () => answer("clean"),
  u: undo,
  r: refresh,
};

addEventListener("keydown", (event) => {
  const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey && event.target !== $("#token");
  const isHeldAnswer = event.repeat && "mc".includes(event.key);
  if (isPlain && !isHeldAnswer && event.key in KEYS) {
    event.preventDefault();
    act(KEYS[event.key]);
  }
});

function onFiles(list) {
  const files = [...list];
  act(() => scan(files));
}

addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.className = "dragging";
});
addEventListener("dragleave", () => (document.body.className = ""));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.className = "";
  onFiles(event.dataTransfer.files);
});
$("#file").onchange = (event) => {
  onFiles(event.target.files);
  event.target.value = "";
};
$("#unlock").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = $("#token").value.trim();
  say("");
  act(refresh);
};

act(refresh);
