// How one actor is named and described, on every page.

const plainName = actor => `${actor.actor} ${actor.name === null ? `#${actor.id}` : JSON.stringify(actor.name)}`;

function actorName(actor) {
  if (actor.grain_type) {
    const link = href('grain', { type: actor.grain_type, key: actor.key });
    return h('a', { href: link }, `${actor.actor} `, userText(actor.key));
  }
  return [h('span', {}, `${actor.actor} `), actor.name !== null && [userText(actor.name), ' '], faint(`#${actor.id}`)];
}

// It is stuck, and not because of another actor.
const isCause = actor => actor.stuck_ms && !actor.waiting_for.length;

function doing(actor) {
  if (!actor.running) return faint(actor.is_restarting ? 'restarting' : 'between turns');
  const handler = h('code', {}, actor.running);
  if (!actor.stuck_ms) return h('span', {}, 'in ', handler);
  const age = ` for ${duration(actor.stuck_ms / 1000)}`;
  if (isCause(actor)) return h('strong', { class: 'problem' }, 'stuck in ', handler, age);
  const [[, first], ...others] = actor.waiting_for;
  return h('span', { class: 'waiting' }, 'in ', handler, `${age}, waiting for `, userText(first), others.length > 0 && ` and ${others.length} more`);
}

// This process's actors together with the cluster's, whose entries also have a silo and a grain's key.
function merge(own, cluster) {
  const known = new Set(cluster.map(actor => `${actor.id} ${plainName(actor)}`));
  return [...cluster, ...own.filter(actor => !known.has(`${actor.id} ${plainName(actor)}`))];
}

const onSilo = actor => actor.silo && faint(` on ${actor.silo}`);
const unanswered = activity => activity.unanswered.map(cause => problem(`Some grains are left out. ${cause}`));

const busyTable = (actors, ifEmpty) => table(
  ['Actor', '#Messages/s', '#Queued'],
  actors.map(actor => [[actorName(actor), onSilo(actor)], number(actor.rate), number(actor.queued)]),
  ifEmpty,
);

const stuckTable = actors => table(
  ['Actor', 'Doing', '#Queued'],
  actors.map(actor => [[actorName(actor), onSilo(actor)], doing(actor), number(actor.queued)]),
  'No turn has been running for more than a second.',
);

const causesFirst = actors => actors.toSorted((one, other) => !!isCause(other) - !!isCause(one) || other.stuck_ms - one.stuck_ms);
