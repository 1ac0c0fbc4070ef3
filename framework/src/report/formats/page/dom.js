// Building elements. Text only ever becomes a text node: the page's policy refuses strings as markup.

function fill(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === 'function') node.addEventListener(name, value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child);
  }
  return node;
}

const html = (tag, properties = {}, ...children) => fill(document.createElement(tag), properties, children);
const svg = (tag, properties = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), properties, children);

function replace(node, ...children) {
  node.replaceChildren();
  fill(node, {}, children);
}

const muted = (...text) => html('span', {class: 'muted'}, text);
const remark = (...text) => html('p', {class: 'muted'}, text);
const card = (...children) => html('div', {class: 'card'}, children);
const controls = (...children) => html('div', {class: 'controls'}, children);
const badge = (status) => html('span', {class: `status ${status}`}, status.replace('_', ' '));
const tooltip = (text) => svg('title', {}, text);
const label = (x, y, anchor, text, kind) => svg('text', {x, y, 'text-anchor': anchor, class: kind}, text);
const swatch = (...shapes) => svg('svg', {width: 26, height: 14, 'aria-hidden': true}, shapes);
const legend = (entries) => html('div', {class: 'legend'}, entries.map((entry) => html('span', {}, entry)));

/** `options` are the texts. `choose` gets the number of one. */
function menu(name, options, chosen, choose) {
  const list = html('select', {name, change: () => choose(list.selectedIndex)},
      options.map((text) => html('option', {}, text)));
  list.selectedIndex = chosen;
  return html('label', {}, name, ' ', list);
}

function command(name, text) {
  const code = html('code', {}, text);
  const copy = ({target}) => {
    getSelection().selectAllChildren(code);
    if (document.execCommand('copy')) target.textContent = 'Copied';
  };
  return html('div', {class: 'command'}, muted(name), code, html('button', {click: copy}, 'Copy'));
}

/** Its contents are made when it is first opened. */
function folded(summary, contents) {
  const node = html('details', {}, html('summary', {}, summary));
  node.addEventListener('toggle', () => fill(node, {}, [contents()]), {once: true});
  return node;
}

/** Puts the first `step` items into `parent`, and returns the button that adds more. */
function paged(parent, items, step, render) {
  let shown = 0;
  const button = html('button', {class: 'more'});
  const extend = (count) => {
    fill(parent, {}, items.slice(shown, shown += count).map(render));
    button.textContent = `Show more (${whole(items.length - shown)} left)`;
    button.hidden = shown >= items.length;
  };
  button.addEventListener('click', () => extend(4 * step));
  extend(step);
  return button;
}

/** A column is [heading, the cell of an item, its class]. */
function table(columns, items, step = 25) {
  const body = html('tbody');
  const more = paged(body, items, step,
      (item) => html('tr', {}, columns.map(([, cell, kind]) => html('td', {class: kind}, cell(item)))));
  const head = html('tr', {}, columns.map(([name, , kind]) => html('th', {class: kind === 'number' ? kind : ''}, name)));
  return html('div', {class: 'scroll'}, html('table', {}, html('thead', {}, head), body), more);
}

const idList = (title, ids) =>
  ids.length > 0 && folded(`${title} (${whole(ids.length)})`, () => table([['Case', String, 'id']], ids));

// Numbers as text.

const whole = (number) => String(number).replace(/\B(?=(\d{3})+$)/g, ',');
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? '' : 's'}`;
const digits = (number) => !Number.isFinite(number) ? '' :
  Math.abs(number) >= 1000 ? whole(Math.round(number)) : String(Number(number.toPrecision(3)));
const percent = (share) => Number.isFinite(share) ? `${digits(Math.round(1000 * share) / 10)}%` : '';
const interval = (low, high) => Number.isFinite(low) && Number.isFinite(high) ? `${digits(low)}–${digits(high)}` : '';

function scaled(number, step, units) {
  let unit = 0;
  for (; number >= step && unit + 1 < units.length; ++unit) number /= step;
  return Number.isFinite(number) ? `${digits(number)} ${units[unit]}` : '';
}
const size = (bytes) => scaled(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);
const duration = (microseconds) => scaled(microseconds, 1000, ['µs', 'ms', 's']);

/** "rank 3" or "ranks 0-5,7", from ascending numbers; a count where that would be longer than `limit`. */
function nameRanks(ranks, limit = 200) {
  const runs = [];
  ranks.forEach((rank, at) => {
    if (ranks[at - 1] !== rank - 1) runs.push(String(rank));
    else if (ranks[at + 1] !== rank + 1) runs[runs.length - 1] += `-${rank}`;
  });
  const text = runs.join(',');
  return text.length > limit ? counted(ranks.length, 'rank') : `rank${ranks.length === 1 ? '' : 's'} ${text}`;
}

const sequence = (length) => Array.from({length}, (_, index) => index);
const least = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const greatest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
