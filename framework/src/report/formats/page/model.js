// The run, as page_data.cpp wrote it. A case is its number.

/** Null where the page has no such data. */
function embedded(name) {
  const node = document.getElementById(`${name}-data`);
  return node && JSON.parse(node.textContent);
}

const run = embedded('run');
const allCases = sequence(run.tails.length);

const ids = [];
for (const index of allCases) ids.push((ids[index - 1] ?? '').slice(0, run.shared[index]) + run.tails[index]);

const statusNames = {p: 'passed', f: 'failed', s: 'skipped', k: 'known', n: 'not_run'};
const statusOf = (index) => statusNames[run.statuses[index]];
const testNames = run.tests.map((test) => test.join('/'));
const suiteOf = (index) => run.tests[run.test[index]][0];
const testOf = (index) => testNames[run.test[index]];
const gistOf = (index) => run.gists[run.gist[index]];

/** As core/case_key.hpp: the part before the axes, and each axis's value by its name. */
function parseId(id) {
  const slash = id.lastIndexOf('/');
  const axes = new Map();
  for (const pair of id.slice(slash + 1).split(',')) {
    const equals = pair.indexOf('=');
    if (equals < 0) return {stem: id, axes: new Map()};
    axes.set(pair.slice(0, equals), pair.slice(equals + 1));
  }
  return {stem: id.slice(0, Math.max(slash, 0)), axes};
}

/** What an id means by leaving the axis out. */
const defaults = new Map(Object.entries(run.omitted));
const defaultOf = (axis) => defaults.get(axis) ?? 'default';

/** Numbers ascend, after any words, which keep their order. */
function inOrder(values) {
  const isNumber = (value) => /^\d+$/.test(value);
  return values.filter((value) => !isNumber(value)).concat(values.filter(isNumber).sort((a, b) => a - b));
}

const shellWord = (text) => /^[\w\-+=,./:@%]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
