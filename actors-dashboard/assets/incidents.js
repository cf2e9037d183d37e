// The page of recent failures, dead letters, blocked turns and deadlocks.

const INCIDENT_KINDS = { failure: 'Failures', deadlock: 'Deadlocks', blocked_turn: 'Blocked turns', dead_letter: 'Dead letters' };
const MOST_INCIDENTS = 50;

const incidentsPage = {
  title: 'Incidents',
  load: async () => ({ incidents: await get('incidents') }),
  render({ incidents }) {
    const row = ({ time, actor, name, handler, cause, count }) => [
      [`${actor} `, name !== null && userText(name), handler && [' in ', h('code', {}, handler)], h('div', { class: 'faint' }, clock(time * 1000))],
      [userText(cause), count > 1 && faint(` and ${number(count - 1)} more in this handler`)],
    ];
    return Object.entries(INCIDENT_KINDS).map(([kind, title]) => {
      const rows = incidents.filter(it => it.kind === kind).slice(0, MOST_INCIDENTS).map(row);
      return card(title, table(['Where and when', 'Cause'], rows, 'None in this process.'));
    });
  },
};
