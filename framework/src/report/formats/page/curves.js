// Sorting timed cases into curves, and choosing the few that one chart can show.

/** Rows that differ only in the axes `along` are one curve. A row has an `id`. */
function curvesOf(rows, along) {
  const keyed = rows.map((row) => {
    const {stem, axes} = parseId(row.id);
    for (const axis of along) axes.delete(axis);
    return {row, axes: new Map([['benchmark', stem.replace(/\/bench$/, '')], ...axes])};
  });
  return Array.from(groupBy(keyed, ({axes}) => [...axes].join()).values(),
      (group) => ({axes: group[0].axes, rows: group.map(({row}) => row)}));
}

/** A menu for each axis that varies, above `render(curves)`. At first the curve with the row `focus` is among them. */
function curvePicker(curves, render, focus, most = markers.length) {
  const valueOf = (curve, axis) => curve.axes.get(axis) ?? defaultOf(axis);
  const valuesOf = (some, axis) => inOrder([...new Set(some.map((curve) => valueOf(curve, axis)))]);
  const axes = [...new Set(curves.flatMap((curve) => [...curve.axes.keys()]))].slice(0, 16);
  // That only some benchmarks have an axis is no reason for a menu.
  const benchmarks = [...groupBy(curves, (curve) => curve.axes.get('benchmark')).values()];
  const varying = axes.filter((axis) => axis === 'benchmark' ? benchmarks.length > 1 :
    benchmarks.some((some) => valuesOf(some, axis).length > 1));
  const textOf = (curve, axis) => axis === 'benchmark' ? valueOf(curve, axis) :
    `${axis}=${axis === 'problem' && curve.axes.has(axis) ? size(Number(valueOf(curve, axis))) : valueOf(curve, axis)}`;
  const chosen = new Map();
  const matching = () => curves.filter((curve) => [...chosen].every(([axis, value]) => valueOf(curve, axis) === value));
  const first = curves.find((curve) => curve.rows.includes(focus)) ?? curves[0];
  for (const axis of varying) {
    if (matching().length > most) chosen.set(axis, valueOf(first, axis));
  }

  const view = html('div');
  const show = () => {
    const all = matching();
    const shown = all.slice(0, most);
    if (all.length === 0) return replace(view, remark('No case has these values.'));
    const apart = axes.filter((axis) => valuesOf(shown, axis).length > 1);
    const nameOf = (curve, some) => some.map((axis) => textOf(curve, axis)).join(', ');
    const common = nameOf(shown[0], axes.filter((axis) => !apart.includes(axis) && shown[0].axes.has(axis)));
    replace(view, html('h3', {}, common),
        all.length > most && html('p', {class: 'notice'}, `These are the first ${most} of ${whole(all.length)} curves. Choose values above to see the others.`),
        render(shown.map((curve, style) => ({rows: curve.rows, style, name: nameOf(curve, apart) || common}))));
  };
  const menus = varying.map((axis) => {
    const values = valuesOf(curves, axis).slice(0, 1000);
    const texts = values.map((value) => axis === 'problem' && size(Number(value)) || value);
    return menu(axis, ['every', ...texts], 1 + values.indexOf(chosen.get(axis)), (at) => {
      if (at === 0) chosen.delete(axis);
      else chosen.set(axis, values[at - 1]);
      show();
    });
  });
  show();
  return card(menus.length > 0 && controls(menus), view);
}

const withPoints = (curves, pointOf) => curves.map((curve) => ({...curve, points: curve.rows.map(pointOf)}));
