// The picture of wrong data: a row for each rank, and the output's elements from left to right.

/** What a character of a damage map says. docs/reference/results.md lists them. */
function stretchOf(symbol) {
  if (symbol === '.') return {share: 0, text: 'none wrong'};
  if (symbol === '#') return {share: 1, text: 'all wrong'};
  const sampled = !/[1-8]/.test(symbol);
  const eighths = (sampled ? 'abcdefgh' : '12345678').indexOf(symbol) + 1;
  const text = eighths === 0 ? 'none wrong' : eighths === 8 ? 'over 7/8 wrong' : `some wrong, at most ${eighths}/8`;
  return {share: eighths / 9, sampled, text: sampled ? `${text} in a sample` : text};
}

/** Neighbours that say the same are one. */
function stretchesOf({first, last, map}) {
  const boundary = (part) => first + Math.floor((last + 1 - first) * part / map.length);
  return Array.from(map.matchAll(/(.)\1*/g), (match) =>
    ({from: boundary(match.index), end: boundary(match.index + match[0].length), ...stretchOf(match[1])}));
}

function damageRows(failure, index) {
  const seen = new Set(failure.seen_by);
  const culprits = new Set(failure.culprits);
  const drawn = new Map(failure.damage.map((damage) => [damage.rank, damage]));
  const groupSize = Number(parseId(ids[index]).axes.get('ranks')) || Infinity;
  const group = run.info.ranks.filter((rank) => !rank.idle).slice(0, groupSize).map((rank) => rank.rank);
  const ranks = [...new Set([...group, ...seen, ...culprits, ...drawn.keys()])].sort((a, b) => a - b);
  // In a large group, all undrawn ranks of which the same is known share a row.
  const keyOf = (rank) => ranks.length <= 16 || drawn.has(rank) ? rank : `${seen.has(rank)} ${culprits.has(rank)}`;
  return Array.from(groupBy(ranks, keyOf).values(), (alike) =>
    ({ranks: alike, damage: drawn.get(alike[0]), seen: seen.has(alike[0]), culprit: culprits.has(alike[0])}));
}

function hatching(x, y, width, height) {
  let d = '';
  for (let at = Math.ceil(x / 5) * 5; at < x + width; at += 5) d += `M${at} ${y + height - 4}v4`;
  return svg('path', {d, class: 'hatch'});
}

function damageDrawing(rows, from, end) {
  const [left, width, pitch, height] = [170, 640, 21, 17];
  const x = (element) => left + width * (element - from) / (end - from);
  const bar = (y, a, b, kind, ...rest) =>
    svg('rect', {x: x(a), y, width: Math.max(x(b) - x(a), 2), height, class: kind}, rest);
  const drawRow = ({ranks, damage, seen, culprit}, at) => {
    const y = at * pitch;
    const name = label(left - 10, y + 13, 'end', nameRanks(ranks, 10) + (culprit ? ' (culprit)' : ''), culprit ? 'culprit' : 'strong');
    name.append(tooltip(nameRanks(ranks) + (ranks.length === 1 ? ` on ${run.info.ranks[ranks[0]]?.host}` : '')));
    const say = (text, kind) => label(left + width + 10, y + 13, 'start', text, kind);
    if (!damage) return [name, bar(y, from, end, seen ? 'undrawn' : 'unknown'), say(seen ? 'wrong too, but not drawn' : 'reported nothing')];
    const stretches = stretchesOf(damage).map(({from: a, end: b, share, sampled, text}) => [
      fill(bar(y, a, b, 'wrong', tooltip(`elements ${a}..${b - 1}: ${text}`)), {'fill-opacity': share && 0.3 + 0.7 * share}, []),
      sampled && hatching(x(a), y, x(b) - x(a), height)]);
    const range = damage.first === damage.last ? `at ${damage.first}` : `in ${damage.first}..${damage.last}`;
    return [name, bar(y, from, Math.min(end, damage.count), 'right'), stretches, say(`${whole(damage.wrong)} wrong ${range}`, 'strong')];
  };
  const bottom = rows.length * pitch;
  const step = 2 ** Math.max(0, Math.ceil(Math.log2((end - from) / 8.5)));
  const ticks = [];
  for (let element = Math.ceil(from / step) * step; element < end; element += step) {
    const at = x(element + (step === 1 ? 0.5 : 0));
    ticks.push(svg('path', {d: `M${at} ${bottom - 2}v5`, class: 'rule'}), label(at, bottom + 16, 'middle', String(element)));
  }
  return svg('svg', {viewBox: `0 0 1126 ${bottom + 22}`, role: 'img', 'aria-label': 'Wrong elements on each rank', class: 'damage'},
      svg('g', {class: 'tiles'}, rows.map(drawRow)), ticks, label(left - 40, bottom + 16, 'end', 'element'));
}

function damagePicture(failure, index) {
  const {damage} = failure;
  const rows = damageRows(failure, index);
  const count = greatest(damage.map((each) => each.count));
  const first = least(damage.map((each) => each.first));
  const end = greatest(damage.map((each) => each.last)) + 1;
  const box = (kind, opacity = 1) => svg('rect', {width: 26, height: 14, class: kind, 'fill-opacity': opacity});
  const undrawn = failure.seen_by.length - damage.length;
  return [
    html('figure', {}, damageDrawing(rows, 0, count)),
    legend([
      [swatch(box('right')), 'right'],
      [swatch(box('right'), box('wrong', 0.45)), 'partly wrong'],
      [swatch(box('wrong')), 'all wrong'],
      damage.some(({map}) => /[?a-h]/.test(map)) && [swatch(box('unknown'), hatching(1, 0, 25, 14)), 'only a sample was read'],
      `${counted(count, 'element')} on each rank`,
      undrawn > 0 && `Drawn: ${damage.length} of the ${whole(failure.seen_by.length)} ranks with wrong data, for the first wrong call`,
    ].filter(Boolean)),
    end - first > 1 && 4 * (end - first) < count &&
      folded(`Zoom in on elements ${first}..${end - 1}`, () => html('figure', {}, damageDrawing(rows, first, end))),
  ];
}
