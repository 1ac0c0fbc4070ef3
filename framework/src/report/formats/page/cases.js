// The list of cases, failures first.

/** Narrows the list to some cases, and scrolls to it. */
let showCases = () => {};

function caseCell(index) {
  const hasMore = index in run.details || 'fk'.includes(run.statuses[index]);
  const name = [html('span', {class: 'id'}, ids[index]), ' ', muted(gistOf(index).text)];
  return hasMore ? folded(name, () => caseDetails(index)) : name;
}

function casesView() {
  if (allCases.length === 0) return null;
  const groups = groupBy(allCases, statusOf);
  const statuses = ['failed', 'not_run', 'known', 'passed', 'skipped'].filter((status) => groups.has(status));
  const [list, narrowing] = [html('div'), html('span')];
  const search = html('input', {'type': 'search', 'placeholder': 'Words in the id, the failure or the reason for a skip', 'aria-label': 'Search'});
  let wanted = statuses;
  let among = groups;
  const show = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (index) => {
      const text = `${ids[index]} ${gistOf(index).text}`.toLowerCase();
      return words.every((word) => text.includes(word));
    };
    const all = [].concat(...wanted.map((status) => among.get(status) ?? []));
    const found = words.length > 0 ? all.filter(matches) : all;
    replace(list, table([
      ['Status', (index) => badge(statusOf(index))],
      [counted(found.length, 'case'), caseCell, 'wide'],
      ['Time', (index) => statusOf(index) !== 'not_run' && duration(run.microseconds[index]), 'number']], found, 20));
  };
  const narrow = (some, name) => {
    among = some;
    replace(narrowing, name && html('button', {title: 'Show all cases', click: () => narrow(groups)}, `${name} ✕`));
    show();
  };
  const statusMenu = menu('status', ['all', ...statuses.map((status) => `${status.replace('_', ' ')} (${whole(groups.get(status).length)})`)], 0, (at) => {
    wanted = at === 0 ? statuses : [statuses[at - 1]];
    show();
  });
  showCases = (cases, name) => {
    search.value = '';
    statusMenu.control.selectedIndex = 0;
    wanted = statuses;
    narrow(groupBy(cases, statusOf), name);
    document.getElementById('cases').scrollIntoView();
  };
  search.addEventListener('input', show);
  show();
  const skips = [...groupBy(groups.get('skipped') ?? [], (index) => gistOf(index).text)].sort((a, b) => b[1].length - a[1].length);
  return [
    card(controls(search, statusMenu, narrowing), list),
    skips.length > 0 && card(table([['Skipped', ([, some]) => whole(some.length), 'number'], ['Reason', ([reason]) => reason, 'wide lines']], skips, 10))];
}
