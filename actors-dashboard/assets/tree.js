// The page of actors: the waits, and the supervision tree.

function treeNode(type, node) {
  const label = node.actor
    ? [actorName(node), ' ', doing(node), faint(` · ${number(node.rate)}/s · ${number(node.queued)} queued`),
      node.restarts > 0 && h('span', { class: 'waiting' }, ` · ${number(node.restarts)} restarts`)]
    : [h('strong', {}, type), faint(` #${node.id} ${node.strategy ?? ''}`)];
  return h('li', {}, h('div', { class: node.actor && isCause(node) && 'stuck' }, label), node.children.length > 0 && h('ul', {}, treeItems(node.children)));
}

const treeItems = branches => branches.map(({ actor, count, shown }) => [
  shown.map(node => treeNode(actor, node)),
  count > shown.length && h('li', {}, h('div', {}, faint(`and ${number(count - shown.length)} more of ${actor}`))),
]);

const actorsPage = {
  title: 'Actors',
  async load() {
    const [actors, activity] = await Promise.all([get('actors'), getActivity()]);
    return { actors, activity };
  },
  render({ actors, activity }) {
    // The tree begins with what has a structure.
    const isLeafOnly = branch => branch.shown.every(node => !node.children.length);
    const tree = actors.tree.toSorted((one, other) => isLeafOnly(one) - isLeafOnly(other));
    return [
      card('Who waits for whom',
        h('div', {}, actors.stuck.length > 0 && waitsPicture([...actors.stuck, ...actors.awaited])),
        stuckTable(causesFirst(merge(actors.stuck, activity.stuck))),
        actors.stuck_count > actors.stuck.length && note(`${number(actors.stuck_count)} are stuck in this process.`),
        unanswered(activity)),
      card('Supervision tree', tree.length ? h('ul', { class: 'tree' }, treeItems(tree)) : note('This process has no actors.')),
    ];
  },
};
