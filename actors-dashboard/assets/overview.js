// The first page: what is stuck, what is busy, and how each handler is doing.

const OVERVIEW_ROWS = 5;

function handlerTable(handlers, types) {
  const names = [...new Set([...handlers, ...types].map(it => it.actor))];
  const sum = (rows, field) => rows.reduce((sum, row) => sum + row[field], 0);
  const rowsOf = actor => {
    const [own, live] = [handlers.filter(it => it.actor === actor), types.find(it => it.actor === actor)];
    const counts = rows => ['failures', 'dead_letters'].map(field => alarming(sum(rows, field)));
    const whole = [
      h('a', { href: href('overview', { actor }) }, actor), number(live?.count ?? 0), number(live?.queued ?? 0),
      number(sum(own, 'rate')), '', '', '', counts(own), alarming(sum(own, 'restarts')),
    ];
    const part = it => [
      h('a', { href: href('overview', { actor, handler: it.handler }) }, it.handler), '', '', number(it.rate),
      duration(it.turn_p50), duration(it.turn_p99), duration(it.queue_p99), counts([it]), '',
    ];
    return [{ class: 'type', cells: whole.flat() }, ...own.filter(it => it.handler).map(it => ({ class: 'handler', cells: part(it).flat() }))];
  };
  const headings = ['Type and handler', '#Actors', '#Queued', '#Messages/s', '#Turn p50', '#Turn p99', '#Queue p99', '#Failures', '#Dead letters', '#Restarts'];
  return table(headings, names.sort().flatMap(rowsOf), 'This process has no actors.');
}

const overviewPage = {
  title: 'Overview',
  async load(filter) {
    const [charts, actors, activity] = await Promise.all([get('charts', filter), get('actors'), getActivity()]);
    return { ...charts, actors, activity };
  },
  render({ handlers, actors, activity }, { actor, handler }) {
    const stuck = causesFirst(merge(actors.stuck, activity.stuck));
    const busiest = merge(actors.busiest, activity.busiest).sort((one, other) => other.rate - one.rate);
    const chosen = [actor, handler].filter(Boolean).join('::');
    return [
      h('div', { class: 'columns' },
        h('section', { class: stuck.length > 0 && 'alarm', id: 'stuck' },
          h('h2', {}, 'Stuck'),
          stuckTable(stuck.slice(0, OVERVIEW_ROWS)),
          stuck.length > 0 && h('p', {}, h('a', { href: href('actors') }, `See who waits for whom (${number(Math.max(stuck.length, actors.stuck_count))} stuck)`))),
        h('section', { id: 'busiest' },
          h('h2', {}, 'Busiest'),
          busyTable(busiest.slice(0, OVERVIEW_ROWS), 'Nothing has had a message just now.'),
          unanswered(activity))),
      h('h1', {}, chosen || 'This process', chosen && [' ', h('a', { href: href('overview') }, '(show all)')]),
      chartCards(),
      card('Types and handlers', handlerTable(handlers, actors.types),
        note('Choose a row to chart it. Rates and times are of the last 10 s, and counts of the last 5 minutes.')),
    ];
  },
};
