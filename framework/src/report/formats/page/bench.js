// Benchmarks: time and bandwidth over size, and scaling.

const timedRows = () => run.timings.map((row) => ({...row, id: ids[row.case]}));

function timingText(row) {
  const range = interval(row.low, row.high);
  return `${row.id}\n${size(row.bytes)}: ${digits(row.us)} µs${range && ` (${range})`}, bus bandwidth ${digits(row.busbw)} GB/s`;
}

const timePoint = (row, x) => ({x, y: row.us, low: row.low, high: row.high, text: timingText(row)});

function timingRemarks(row) {
  return [row.us === undefined && [badge(statusOf(row.case)), ' no figure '],
    muted([!row.checked && 'unchecked', !row.covered && 'uncovered'].filter(Boolean).join(', '))];
}

function timingTable(curves, ...more) {
  const rows = curves.flatMap((curve) => curve.rows.map((row) => ({...row, curve: curve.name})));
  return folded(`Figures (${counted(rows.length, 'case')})`, () => table([
    ['Curve', (row) => html('span', {title: row.id}, row.curve)],
    ['Size', (row) => size(row.bytes), 'number'],
    ...more,
    ['Median µs', (row) => digits(row.us), 'number'],
    ['95% interval', (row) => interval(row.low, row.high), 'number'],
    ['p99 µs', (row) => digits(row.p99), 'number'],
    ['Alg. GB/s', (row) => digits(row.algbw), 'number'],
    ['Bus GB/s', (row) => digits(row.busbw), 'number'],
    ['Rank spread', (row) => html('span', {title: `Rank ${row.slowest} is the slowest`}, percent(row.spread)), 'number'],
    ['', timingRemarks],
  ], rows, 50));
}

function sizeCharts(curves) {
  const some = (test) => curves.some((curve) => curve.rows.some(test));
  if (!some((row) => row.bytes > 0)) return fill(timingTable(curves), {open: ''}, []);  // A barrier has no size.
  const onBus = some((row) => row.busbw > 0);  // A lone rank has none.
  const bandwidthPoint = (row) => {
    const y = onBus ? row.busbw : row.algbw;
    return {x: row.bytes, y, low: y * row.us / row.high, high: y * row.us / row.low, text: timingText(row)};
  };
  return [
    html('div', {class: 'pair'},
        chart(`${onBus ? 'Bus' : 'Algorithm'} bandwidth, GB/s`, withPoints(curves, bandwidthPoint), bySize, {scale: linearScale, text: digits}),
        chart('Time of one call', withPoints(curves, (row) => timePoint(row, row.bytes)), bySize, asTime)),
    seriesLegend(curves), timingTable(curves)];
}

function benchView() {
  const rows = timedRows();
  if (rows.length === 0) return null;
  const idsWhere = (test) => rows.filter(test).map((row) => row.id);
  const curves = curvesOf(rows, ['count', 'problem']);
  return [
    remark('Points are medians, and whiskers their 95% intervals where the samples are enough. samples.csv has every sample.'),
    curvePicker(curves, sizeCharts, run.info.settings.scaling && rows.at(-1)),
    idList('Cases that give no figure', allCases.filter((index) => statusOf(index) === 'failed').map((index) => ids[index])),
    idList('Cases timed with checking off', idsWhere((row) => !row.checked)),
    idList('Cases that no correctness suite covers', idsWhere((row) => !row.covered)),
  ];
}

function scalingView() {
  const {scaling} = run.info.settings;
  const rows = timedRows();
  if (!scaling || rows.length === 0) return null;
  const ranksOf = (row) => Number(parseId(row.id).axes.get('ranks'));
  const byRanks = {scale: groupScale, text: whole, name: 'ranks'};
  const efficiencyPoint = (row) => ({x: ranksOf(row), y: row.efficiency, text: `${timingText(row)}\nefficiency ${percent(row.efficiency)}`});
  const charts = (curves) => [
    html('div', {class: 'pair'},
        chart('Efficiency', withPoints(curves, efficiencyPoint), byRanks, {scale: linearScale, text: percent, rule: 1}),
        chart('Time of one call', withPoints(curves, (row) => timePoint(row, ranksOf(row))), byRanks, asTime)),
    seriesLegend(curves),
    timingTable(curves, ['Ranks', ranksOf, 'number'], ['Efficiency', (row) => percent(row.efficiency), 'number'])];
  const ideal = scaling === 'strong' ? 'Strong scaling: at 100%, twice the ranks take half the time.' :
    'Weak scaling: at 100%, more ranks take the same time.';
  return [remark(`${ideal} The base is the smallest group that communicates.`), curvePicker(curvesOf(rows, ['count', 'ranks']), charts)];
}
