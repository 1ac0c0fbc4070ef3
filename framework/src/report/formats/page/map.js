// The pass/fail map: cases counted over two axes.

const mostAxes = 24;
const [mostRows, mostColumns] = [64, 40];

/** The axes that vary among `cases`, each {name, values, codes}: a case's code is the number of its value. */
function axesOf(cases) {
  const axes = new Map();
  const note = (name, value, at) => {
    if (!axes.has(name)) {
      if (axes.size === mostAxes) return;
      axes.set(name, {numbers: new Map(), codes: new Int32Array(cases.length).fill(-1)});
    }
    const {numbers, codes} = axes.get(name);
    if (!numbers.has(value)) numbers.set(value, numbers.size);
    codes[at] = numbers.get(value);
  };
  cases.forEach((index, at) => {
    note('suite', suiteOf(index), at);
    note('test', testOf(index), at);
    parseId(ids[index]).axes.forEach((value, name) => note(name === 'suite' || name === 'test' ? `${name}=` : name, value, at));
  });
  return Array.from(axes, ([name, {numbers, codes}]) => {
    codes.forEach((code, at) => code < 0 && note(name, defaultOf(name), at));
    const values = inOrder([...numbers.keys()]);
    const places = new Int32Array(values.length);
    values.forEach((value, place) => places[numbers.get(value)] = place);
    return {name, values, codes: codes.map((code) => places[code])};
  }).filter((axis) => axis.values.length > 1);
}

/** With at most `most` values: neighbours share one. */
function coarse(axis, most) {
  const per = Math.ceil(axis.values.length / most);
  if (per === 1) return axis;
  const values = sequence(Math.ceil(axis.values.length / per)).map((at) => {
    const some = axis.values.slice(at * per, (at + 1) * per);
    return some.length === 1 ? some[0] : `${some[0]} … ${some.at(-1)}`;
  });
  return {name: axis.name, values, codes: axis.codes.map((code) => code / per)};
}

/** How well the axis parts failing cases from passing ones: the variance that it explains, beyond chance. */
function telling(axis, cases) {
  const [failed, tried] = [new Float64Array(axis.values.length), new Float64Array(axis.values.length)];
  cases.forEach((index, at) => {
    const status = run.statuses[index];
    if (status === 'f') ++failed[axis.codes[at]];
    if (status === 'f' || status === 'p') ++tried[axis.codes[at]];
  });
  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
  const rate = sum(failed) / sum(tried) || 0;
  return Math.max(0, sum(tried.map((count, code) => count && count * (failed[code] / count - rate) ** 2 - rate * (1 - rate))));
}

const cellKinds = {
  failed: ['✕', 'all that ran failed'], partly: ['n', 'n of them failed'], not_run: ['?', 'some did not run'],
  known: ['!', 'known defect'], passed: ['✓', 'passed'], skipped: ['–', 'all skipped'],
};

function mapCell(cases, name) {
  if (!cases) return null;
  const groups = groupBy(cases, statusOf);
  const worst = ['failed', 'not_run', 'known', 'passed', 'skipped'].find((status) => groups.has(status));
  const kind = worst === 'failed' && (groups.has('passed') || groups.has('known')) ? 'partly' : worst;
  const title = `${name}: ${Array.from(groups, ([status, some]) => `${whole(some.length)} ${status.replace('_', ' ')}`).join(', ')}`;
  return html('button', {class: `cell ${kind}`, title, 'aria-label': title, click: () => showCases(cases, name)},
      kind === 'partly' ? whole(groups.get('failed').length) : cellKinds[kind][0]);
}

function mapGrid(cases, rowAxis, columnAxis) {
  const [rows, columns] = [coarse(rowAxis, mostRows), coarse(columnAxis, mostColumns)];
  const cells = groupBy(sequence(cases.length), (at) => rows.codes[at] * mostColumns + columns.codes[at]);
  const heading = (value, scope) => html('th', {scope}, html('span', {title: value}, value));
  const nameOf = (row, column) => [[rows, row], [columns, column]].filter(([axis]) => axis.name)
      .map(([axis, at]) => `${axis.name} ${axis.values[at]}`).join(', ');
  const width = columns.values.reduce((sum, value) => sum + Math.max(54, 8 * value.length + 8), 0);
  return html('table', {class: width > 920 ? 'map dense' : 'map'},
      html('thead', {}, html('tr', {}, html('td'), html('th', {colspan: columns.values.length, class: 'axis'}, columns.name)),
          html('tr', {}, html('th', {class: 'axis'}, rows.name), columns.values.map((value) => heading(value, 'col')))),
      html('tbody', {}, rows.values.map((value, row) => html('tr', {}, heading(value, 'row'), columns.values.map((_, column) =>
        html('td', {}, mapCell(cells.get(row * mostColumns + column)?.map((at) => cases[at]), nameOf(row, column))))))));
}

function mapOf(cases) {
  const axes = axesOf(cases);
  const none = {name: '', values: ['all'], codes: new Int32Array(cases.length)};
  // First the axes that explain the failures. Without any, the usual ones.
  const usual = ['suite', 'test', 'dtype', 'op', 'ranks', 'problem', 'count'].filter((name) => name !== 'test' || axes[0]?.name !== 'suite');
  const isUsual = ({name, values}) => usual.includes(name) && values.filter((value) => value !== defaultOf(name)).length > 1;
  const scores = new Map(axes.map((axis) =>
    [axis, telling(coarse(axis, mostColumns), cases) + (isUsual(axis) ? 1e-3 / (1 + usual.indexOf(axis.name)) : 0)]));
  const isName = (axis) => axis.name === 'suite' || axis.name === 'test';
  const [first = none, ...rest] = [...axes].sort((a, b) => scores.get(b) - scores.get(a));
  const second = rest.find((axis) => !isName(first) || !isName(axis)) ?? none;
  const isWide = second !== none && !isName(first) && (isName(second) || first.values.length > second.values.length);
  const shown = isWide ? [second, first] : [first, second];

  const grid = html('div', {class: 'scroll'});
  const draw = () => replace(grid, mapGrid(cases, ...shown));
  const choices = [...axes, none];
  const menus = ['rows', 'columns'].map((name, side) =>
    menu(name, choices.map((axis) => axis.name || 'none'), choices.indexOf(shown[side]), (at) => {
      shown[side] = choices[at];
      draw();
    }));
  draw();
  return {menus, grid};
}

function mapView() {
  if (allCases.length < 2 || run.info.command === 'locate') return null;
  const scopes = [['everything', allCases]];
  for (const [suite, cases] of groupBy(allCases, suiteOf)) {
    const tests = [...groupBy(cases, testOf)];
    if (tests.length > 1 && cases.length < allCases.length) scopes.push([suite, cases]);
    for (const test of tests) {
      if (test[1].length > 1 && test[1].length < allCases.length) scopes.push(test);
    }
  }
  const failedIn = (cases) => cases.filter((index) => run.statuses[index] === 'f').length;
  const offered = scopes.slice(0, 2000).map(([name, cases]) => ({name, cases, failed: failedIn(cases)}));
  // The narrowest scope that has every failure.
  const {failed} = offered[0];
  const start = failed > 0 ? offered.findLastIndex((scope) => scope.failed === failed) : 0;
  const [axisMenus, view] = [controls(), html('div')];
  const show = (at) => {
    const {menus, grid} = mapOf(offered[at].cases);
    replace(axisMenus, menus);
    replace(view, grid);
  };
  show(start);
  const names = offered.map((scope) => scope.name + (scope.failed > 0 ? ` (${whole(scope.failed)} failed)` : ''));
  return card(controls(menu('cases', names, start, show), axisMenus), view,
      legend([...Object.entries(cellKinds).map(([kind, [sign, text]]) => [html('span', {class: `cell ${kind}`}, sign), text]), 'Click a cell for its cases.']));
}
