// What was read only ever becomes text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
let latest = { file: null, request: new AbortController() };

function shape(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

function html(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

function show(page) {
  const picture = shape("svg", { viewBox: `0 0 ${page.width} ${page.height}` });
  picture.append(shape("image", { href: page.picture, width: page.width, height: page.height }));
  const text = html("div", { className: "text" });
  page.lines.forEach((line, index) => {
    const box = shape("polygon", { points: line.box.join(" "), class: line.score < 0.9 ? "doubtful" : "" });
    const words = html("span", { textContent: line.text, dir: "auto" });
    for (const element of [box, words]) {
      element.onpointerenter = element.onpointerleave = (event) => {
        for (const each of [box, words]) each.classList.toggle("pointed", event.type === "pointerenter");
      };
    }
    picture.append(box);
    text.append(words, page.lines[index + 1]?.row === line.row ? " " : "\n");
  });
  const section = html("section");
  section.append(html("h2", { textContent: `Page ${page.number}` }), picture, text);
  return section;
}

function say(message, failed = false) {
  Object.assign(byId("status"), { textContent: message, className: failed ? "failed" : "" });
}

async function read(file) {
  if (!file) return;
  latest.request.abort();
  const { request } = (latest = { file, request: new AbortController() });
  byId("pages").replaceChildren();
  say(`Reading ${file.name}…`);
  try {
    const headers = byId("token").value ? { Authorization: `Bearer ${byId("token").value}` } : {};
    const response = await fetch("ocr?pictures=true", { method: "POST", body: file, headers, signal: request.signal });
    if (response.status === 401) {
      byId("login").hidden = false;
      throw new Error("this service needs its token");
    }
    const answer = await response.json().catch(() => ({ detail: response.statusText }));
    if (!answer.pages) throw new Error(answer.detail);
    const lines = answer.pages.reduce((count, page) => count + page.lines.length, 0);
    say(`${file.name}: ${lines} ${lines === 1 ? "line" : "lines"}`);
    byId("pages").replaceChildren(...answer.pages.map(show));
  } catch (error) {
    if (!request.signal.aborted) say(`${file.name}: ${error.message}`, true);
  }
}

byId("file").onchange = (event) => read(event.target.files[0]);
byId("token").onchange = () => read(latest.file);
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") read(event.dataTransfer.files[0]);
};
