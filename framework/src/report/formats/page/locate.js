// What `dtest locate` found, and the rank × rank heat map of its links.

const linkStates = ['good', 'slow', 'hung', 'wrong'];  // A tile shows the worst of its links.
const mostTiles = 64;

/** `shade` is the bandwidth as a share of the best, where it is known. */
function linkTile(state, shade, x, y, side, ...children) {
  const gap = side > 12 ? 1 : 0.5;
  const [a, b, middle] = [0.28 * side, 0.72 * side, 0.5 * side];
  const signs = {
    wrong: `M${x + a} ${y + a}L${x + b} ${y + b}M${x + b} ${y + a}L${x + a} ${y + b}`,
    slow: `M${x + a} ${y + middle}H${x + b}`,
    hung: `M${x + 0.38 * side} ${y + a}V${y + b}M${x + 0.62 * side} ${y + a}V${y + b}`,
  };
  return [
    svg('rect', {x: x + gap, y: y + gap, width: side - 2 * gap, height: side - 2 * gap, class: state,
      'fill-opacity': state === 'good' ? (shade > 0 ? 0.3 + 0.45 * shade : 0.15) : 1}, children),
    signs[state] && svg('path', {d: signs[state], class: `sign on-${state}`})];
}

/** The links among `span` senders from `top` and as many receivers from `left`, with `per` ranks to a tile. */
function tilesOf(links, {top, left, span}, per) {
  const tiles = new Map();
  for (const [from, to, state, gbps] of links) {
    if (from < top || from >= top + span || to < left || to >= left + span) continue;
    const [row, column] = [Math.floor((from - top) / per), Math.floor((to - left) / per)];
    const key = row * mostTiles + column;
    if (!tiles.has(key)) tiles.set(key, {row, column, counts: linkStates.map(() => 0), gbps: Infinity});
    const tile = tiles.get(key);
    ++tile.counts[linkStates.indexOf(state)];
    tile.gbps = Math.min(tile.gbps, gbps ?? Infinity);
  }
  return [...tiles.values()];
}

function heatDrawing(links, ranks, best, accused, view, zoom) {
  const per = 2 ** Math.max(0, Math.ceil(Math.log2(view.span / mostTiles)));
  const [rows, columns] = [view.top, view.left].map((first) => Math.ceil(Math.min(view.span, ranks - first) / per));
  const side = Math.min(40, Math.floor(640 / Math.max(rows, columns)));
  const [left, top] = [62, 40];
  const ranksAt = (first, at) => sequence(Math.min(per, ranks - first - at * per)).map((offset) => first + at * per + offset);
  const where = (some) => nameRanks(some) + (some.length === 1 && run.info.ranks[some[0]] ? ` (${run.info.ranks[some[0]].host})` : '');
  const tiles = tilesOf(links, view, per).map(({row, column, counts, gbps}) => {
    const state = linkStates.findLast((_, at) => counts[at] > 0);
    const states = per === 1 ? state : linkStates.flatMap((name, at) => counts[at] > 0 ? `${counts[at]} ${name}` : []).join(', ');
    const speed = digits(gbps) && `, ${per === 1 ? '' : 'at least '}${digits(gbps)} GB/s`;
    const [x, y] = [left + column * side, top + row * side];
    return linkTile(state, gbps <= best ? gbps / best : 0, x, y, side,
        tooltip(`${where(ranksAt(view.top, row))} → ${where(ranksAt(view.left, column))}: ${states}${speed}`));
  });
  const every = 2 ** Math.max(0, Math.ceil(Math.log2((8 * String(ranks - 1).length + 6) / side)));
  const numbers = (first, count, draw) => sequence(count).filter((at) => at % every === 0).map((at) =>
    draw((at + 0.5) * side, String(first + at * per), per === 1 && accused.has(first + at) ? 'culprit' : undefined));
  const hostLines = (first, count, path) => sequence(count).filter((at) => per === 1 && at > 0 &&
    run.info.ranks[first + at]?.host !== run.info.ranks[first + at - 1]?.host).map((at) => svg('path', {d: path(at * side), class: 'rule'}));
  const [width, height] = [left + columns * side + 16, top + rows * side + 2];
  const zoomIn = (event) => {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(drawing.getScreenCTM().inverse());
    const [row, column] = [Math.floor((point.y - top) / side), Math.floor((point.x - left) / side)];
    if (per === 1 || row < 0 || column < 0 || row >= rows || column >= columns) return;
    const span = Math.max(per, mostTiles);
    const start = (rank) => rank - rank % span;
    zoom({top: start(view.top + row * per), left: start(view.left + column * per), span});
  };
  const drawing = svg('svg', {width, height, role: 'img', 'aria-label': 'The state of each link', class: per > 1 ? 'heat zoomable' : 'heat', click: zoomIn},
      label(left, 12, 'start', 'to rank'),
      fill(label(0, 0, 'end', 'from rank'), {transform: `translate(12 ${top}) rotate(-90)`}, []),
      svg('rect', {x: left, y: top, width: columns * side, height: rows * side, class: 'unknown'}), tiles,
      numbers(view.left, columns, (at, text, kind) => label(left + at, top - 6, 'middle', text, kind)),
      numbers(view.top, rows, (at, text, kind) => label(left - 6, top + at + 4, 'end', text, kind)),
      hostLines(view.left, columns, (at) => `M${left + at} ${top}v${rows * side}`),
      hostLines(view.top, rows, (at) => `M${left} ${top + at}h${columns * side}`));
  return [html('div', {class: 'scroll'}, drawing),
    per > 1 && remark(`A tile shows the worst link among ${per} × ${per} ranks. Click it to zoom in.`),
    drawing.querySelector('.rule') && remark('Lines separate the hosts.')];
}

function heatMap(links, accused) {
  const isRank = (rank) => Number.isInteger(rank) && rank >= 0 && rank < 2 ** 24;
  const odd = links.find(([from, to, state]) => !isRank(from) || !isRank(to) || !linkStates.includes(state));
  if (odd) throw new Error(`${JSON.stringify(odd)} is no link`);
  const ranks = Math.max(run.info.ranks.length, 1 + greatest(links.map(([from, to]) => Math.max(from, to))));
  const best = Math.max(Number.MIN_VALUE, greatest(links.map((link) => link[3] ?? 0)));
  const everything = {top: 0, left: 0, span: ranks};
  const map = html('div');
  const show = (view) => replace(map, heatDrawing(links, ranks, best, accused, view, show),
      view !== everything && html('button', {click: () => show(everything)}, 'Show all ranks'));
  show(everything);
  const key = (state, shade, text) => [svg('svg', {width: 18, height: 18}, linkTile(state, shade, 0, 0, 18)), text];
  const bad = links.filter((link) => link[2] !== 'good');
  const end = (at) => (link) => [String(link[at]), ' ', muted(run.info.ranks[link[at]]?.host)];
  const badTable = table([['From', end(0)], ['To', end(1)], ['State', (link) => link[2]], ['GB/s', (link) => digits(link[3]), 'number']], bad, 18);
  return card(
      html('div', {class: 'beside'}, map,
          html('div', {}, html('h3', {}, `${whole(links.length - bad.length)} of ${counted(links.length, 'one-way link')} found good`), bad.length > 0 && badTable)),
      legend([key('good', 0, 'good, not timed'), best > Number.MIN_VALUE && key('good', 1, `good, shaded up to ${digits(best)} GB/s`), key('slow', 0, 'slow'),
        key('wrong', 0, 'wrong data'), key('hung', 0, 'hung'), key('unknown', 0, 'not tested')].filter(Boolean)));
}

function locateView() {
  const located = embedded('locate');
  if (located === null) return null;
  const {findings, evidence = [], links = []} = located;
  const accused = new Set(findings.flatMap((finding) => finding.ranks ?? []));
  return [
    findings.length > 0 && html('div', {class: 'card failed'},
        table([
          ['Part', (finding) => html('b', {}, finding.part)],
          ['Symptom', (finding) => finding.symptom],
          ['Finding', (finding) => finding.text, 'lines']], findings),
        located.exclude && command('for Slurm', `--exclude=${shellWord(located.exclude)}`)),
    links.length > 0 && heatMap(links, accused),
    evidence.length > 0 && card(table([[`Evidence from ${counted(located.rounds, 'round')}`, String, 'id lines']], evidence, 15)),
  ];
}
