// Building and updating the page. Every string becomes a text node or an attribute, and is never read as HTML.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(child => child || child === 0));
  return element;
}

const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

// Makes `old`'s children like those of `fresh` in place, so that the focus, a selection and typed text survive.
function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  wanted.forEach((node, index) => {
    const current = old.childNodes[index];
    if (!current) return old.append(node);
    // A button must not turn into another under the focus.
    if (current.nodeName !== node.nodeName || current.dataset?.key !== node.dataset?.key) return current.replaceWith(node);
    if (node.nodeType === Node.TEXT_NODE) {
      if (current.data !== node.data) current.data = node.data;
      return;
    }
    if (node.dataset.chart) return;
    for (const name of current.getAttributeNames()) if (!node.hasAttribute(name)) current.removeAttribute(name);
    for (const { name, value } of node.attributes) if (current.getAttribute(name) !== value) current.setAttribute(name, value);
    patch(current, node);
  });
}

const card = (title, ...children) => h('section', {}, h('h2', {}, title), children);
const faint = (...text) => h('span', { class: 'faint' }, text);
const note = (...text) => h('p', { class: 'faint' }, text);
const problem = text => text && h('p', { class: 'problem' }, text);
// Keeps a name in another script from reordering the text around it.
const userText = text => h('bdi', {}, text === '' ? '""' : text);

// A heading that begins with `#` is of a column of numbers. A row is its cells, or `{ cells, class }`.
function table(headings, rows, ifEmpty) {
  if (!rows.length) return note(ifEmpty);
  const align = index => (headings[index].startsWith('#') ? 'number' : null);
  const row = it => h('tr', { class: it.class }, (it.cells ?? it).map((cell, index) => h('td', { class: align(index) }, cell)));
  const head = headings.map((text, index) => h('th', { scope: 'col', class: align(index) }, text.replace('#', '')));
  return h('div', { class: 'scroll' }, h('table', {}, h('thead', {}, h('tr', {}, head)), h('tbody', {}, rows.map(row))));
}

const present = values => Object.entries(values).filter(([, value]) => value !== null && value !== undefined);
const href = (page, values = {}) => `#${page}?${new URLSearchParams(present(values))}`;

const number = value => (value ?? null) === null ? '–' : value.toLocaleString('en', { maximumFractionDigits: value < 10 ? 1 : 0 });
const compact = value => value.toLocaleString('en', { notation: 'compact', maximumFractionDigits: 1 });
const alarming = count => (count ? h('span', { class: 'problem' }, number(count)) : faint('0'));
const clock = millis => new Date(millis).toLocaleString([], { dateStyle: 'short', timeStyle: 'medium' });

function duration(seconds) {
  if ((seconds ?? null) === null) return '–';
  if (seconds === 0) return '0';
  const units = [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's'], [1e-3, 'ms'], [1e-6, 'µs']];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? units.at(-1);
  return `${number(seconds / size)} ${unit}`;
}
