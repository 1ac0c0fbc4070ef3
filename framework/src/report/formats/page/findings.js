// Failures, folded as on the console.

function failureText(failure) {
  return [
    html('pre', {}, failure.message),
    failure.path && html('p', {}, html('b', {}, 'Path: '), failure.path),
    failure.known && html('p', {}, html('b', {}, 'Known defect: '), failure.known),
    failure.experiment && html('p', {}, html('b', {}, 'Experiment: '), failure.experiment),
    failure.culprits.length > 0 && html('p', {}, html('b', {}, 'Culprit: '), nameRanks(failure.culprits, 2000)),
    failure.suspects && html('p', {}, html('b', {}, 'Suspect: '), nameRanks(failure.suspects, 2000)),
  ];
}

/** For a case whose outcome the page had no room for. */
function withoutDetails(index) {
  const {rerun} = gistOf(index);
  return [remark('The page has no room for the message of this case. It is in results.json.'),
    rerun && command('rerun', `${rerun} --case ${shellWord(ids[index])}`)];
}

function caseDetails(index) {
  const outcome = run.details[index];
  if (!outcome) return withoutDetails(index);
  return [
    outcome.repeats > 0 && remark(`It ran ${counted(outcome.repeats, 'time')}, and failed in ${whole(outcome.failed_repeats)}.`),
    (outcome.failures ?? []).map((failure) => [
      failureText(failure),
      failure.damage.length > 0 && damagePicture(failure, index),
      failure.rerun && command('rerun', failure.rerun)]),
    (outcome.notes ?? []).map((note) => html('pre', {}, muted('note: '), note)),
  ];
}

function findingPicture(finding, failure) {
  const alike = run.details[finding.largest]?.failures.find((other) => other.site === finding.site && other.damage.length > 0);
  if (!alike || finding.largest === finding.case) return damagePicture(failure, finding.case);
  const choices = [[alike, finding.largest], [failure, finding.case]];
  const picture = html('div');
  const name = html('span', {class: 'id'});
  const show = (choice) => {
    name.textContent = ids[choices[choice][1]];
    replace(picture, damagePicture(...choices[choice]));
  };
  show(0);
  return html('figure', {}, controls(menu('Wrong elements of the', ['largest case', 'smallest case'], 0, show), name), picture);
}

function findingCard(finding) {
  const index = finding.case;
  const failure = run.details[index]?.failures.find((each) =>
    each.kind === finding.kind && each.site === finding.site && each.known === (finding.known ?? each.known));
  return html('article', {class: `card ${finding.status}`},
      html('h3', {}, badge(finding.status), ` ${testOf(index)}: ${finding.site} `,
          muted(`${finding.kind.replace('_', ' ')}, ${counted(finding.cases, 'case')}`)),
      ids[index] !== testOf(index) && html('p', {class: 'id'}, ids[index]),
      !failure ? withoutDetails(index) : [
        failureText(failure),
        finding.others && html('p', {class: 'lines'}, finding.others),
        failure.rerun && command('rerun', failure.rerun),
        failure.damage.length > 0 && findingPicture(finding, failure)]);
}

/** A comparison tells of its slower cases better than a card for each, so those come after it. */
const groupOf = (finding) =>
  finding.status === 'failed' && finding.kind === 'slow' && document.getElementById('comparison-data') ? 'slower' : finding.status;

function findingsView(group) {
  const findings = run.findings.filter((finding) => groupOf(finding) === group);
  const list = html('div');
  return findings.length > 0 && [list, paged(list, findings, group === 'failed' ? 8 : 3, findingCard)];
}
