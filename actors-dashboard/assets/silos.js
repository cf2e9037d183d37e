// The page of silos.

function siloState(silo) {
  const states = [silo.is_suspect && 'suspect', silo.is_leaving && 'leaving', silo.problem].filter(Boolean);
  return h('span', { class: states.length ? 'problem' : 'good' }, states.join('; ') || 'ready');
}

const silosPage = {
  title: 'Silos',
  needsGrains: true,
  load: async () => ({ silos: await get('silos') }),
  render({ silos }) {
    const row = silo => [
      silo.address ?? 'this process', siloState(silo),
      // Only the names of its types are known of a silo that did not answer.
      silo.grain_types.every(it => it.actor) ? number(silo.grain_types.reduce((sum, it) => sum + it.active, 0)) : '–',
      silo.grain_types.map((it, index) => [index > 0 && ', ', h('a', { href: href('grains', { type: it.name }) }, it.name), it.actor && faint(` ${number(it.active)}`)]),
    ];
    return card('Silos', table(['Address', 'State', '#Active grains', 'Types'], silos.map(row), 'The cluster has no members.'));
  },
};
