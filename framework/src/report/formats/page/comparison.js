// A against B.

const times = (ratio) => Number.isFinite(ratio) ? `${ratio.toFixed(2)}×` : '';
const ratioInterval = (row) => times(row.low) && times(row.high) && `${row.low.toFixed(2)}–${row.high.toFixed(2)}`;

function comparisonCharts(curves) {
  const textOf = (row) => `${row.id}\n${size(row.bytes)}: ${duration(row.old_us ?? NaN)} → ${duration(row.new_us ?? NaN)}, ` +
    `${times(row.ratio)} ${ratioInterval(row)}, ${row.verdict}`;
  const ratioPoint = (row) =>
    ({x: row.bytes, y: row.ratio, low: row.low, high: row.high, ringed: row.verdict === 'slower', text: textOf(row)});
  const side = (field) => withPoints(curves, (row) => ({x: row.bytes, y: row[field], text: textOf(row)}));
  return [
    html('div', {class: 'pair'},
        chart('New time over old: above 1 is slower', withPoints(curves, ratioPoint), bySize, {scale: ratioScale, text: times, rule: 1}),
        chart('Time of one call: old dashed, new solid', [...side('old_us').map((series) => ({...series, dashed: true})), ...side('new_us')], bySize, asTime)),
    seriesLegend(curves),
    remark('Whiskers are the intervals of the ratios. A ring marks a case that is judged slower.')];
}

function comparisonView() {
  const comparison = embedded('comparison');
  if (comparison === null) return null;
  const verdicts = ['failed', 'slower', 'inconclusive', 'faster', 'same'];
  const distance = (row) => Math.abs(Math.log(row.ratio || 1));
  const rows = [...comparison.cases].sort((a, b) =>
    verdicts.indexOf(a.verdict) - verdicts.indexOf(b.verdict) || distance(b) - distance(a));
  const side = ({label: name, launches}) => [String(name), launches > 0 && muted(` (${launches} ${launches === 1 ? 'launch' : 'launches'})`)];
  const unsettled = rows.filter((row) => row.unsettled).length;
  const differences = comparison.differences ?? [];
  const value = (text) => text === '' || text === null ? muted('not set') : String(text);
  return [
    card(facts([
      ['Old', side(comparison.old)],
      ['New', side(comparison.new)],
      ['Cases', Array.from(groupBy(rows, (row) => row.verdict), ([verdict, some], at) => [at > 0 && ', ', `${whole(some.length)} `, badge(verdict)])],
      ['Geometric mean', times(comparison.geomean) && `${times(comparison.geomean)} the old time`],
      ['Method', comparison.method],
      ['Marked "same?"', unsettled > 0 && `${counted(unsettled, 'case')} took more time by the minimum effect, which may be noise. More rounds would tell.`],
      ['Notes', comparison.notes?.join('\n')],
    ])),
    rows.length > 0 && [
      curvePicker(curvesOf(comparison.cases, ['count', 'problem']), comparisonCharts, rows.find((row) => row.verdict === 'slower'), 4),
      card(table([
        ['Verdict', (row) => [badge(row.verdict), row.unsettled && '?']],
        ['Case', (row) => row.id, 'id'],
        ['Size', (row) => size(row.bytes), 'number'],
        ['Old µs', (row) => digits(row.old_us), 'number'],
        ['New µs', (row) => digits(row.new_us), 'number'],
        ['Ratio', (row) => times(row.ratio), 'number'],
        ['Interval', ratioInterval, 'number'],
        ['p', (row) => Number.isFinite(row.p) && row.p.toPrecision(2), 'number'],
      ], rows, 12))],
    differences.length > 0 && card(html('h3', {}, 'What differs'), table([
      ['Name', (each) => each.name], ['Old', (each) => value(each.old), 'id'], ['New', (each) => value(each.new), 'id']], differences)),
    idList('Cases missing from the new run', comparison.only_old ?? []),
    idList('Cases only in the new run', comparison.only_new ?? []),
  ];
}
