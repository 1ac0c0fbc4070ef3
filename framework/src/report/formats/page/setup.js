// What the run ran on, and with which settings.

/** Pairs of a name and a value. Those without a value are left out. */
const facts = (pairs) => html('table', {class: 'facts'},
    pairs.filter(([, value]) => value).map(([name, value]) => html('tr', {}, html('td', {}, name), html('td', {class: 'lines'}, value))));

function setupView() {
  const {info} = run;
  const variablesOf = ({variables}) => Object.entries(variables).map((pair) => pair.join('=')).join('\n');
  const alike = groupBy(info.ranks, (rank) => JSON.stringify([rank.host, rank.device, rank.uuid, rank.idle, rank.variables]));
  const deviceOf = (rank) => [rank.ordinal >= 0 && `GPU ${rank.ordinal}: `, rank.device, ' ', muted(rank.bus_id), rank.idle && ' (idle)'];
  return [
    card(facts([
      ['dtest', info.dtest_version],
      ['backend', `${info.backend} ${info.backend_version && `(${info.backend_version})`}`.trim()],
      ['platform', info.platform],
      ...Object.entries(info.versions),
      ['level', info.level],
      ['seed', info.seed],
      ['attempts', run.attempts > 1 && run.attempts],
      ...Object.entries(info.settings),
      ['variables', variablesOf(info)],
    ])),
    info.ranks.length > 0 && card(table([
      ['Ranks', (ranks) => nameRanks(ranks.map(({rank}) => rank))],
      ['Host', ([rank]) => rank.host],
      ['Device', ([rank]) => html('span', {title: rank.uuid}, deviceOf(rank))],
      ['Variables that differ from rank 0', ([rank]) => variablesOf(rank), 'id lines']], [...alike.values()], 16)),
  ];
}
