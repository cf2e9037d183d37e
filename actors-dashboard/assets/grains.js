// The page of grains: the hottest, and a search by key.

const SEARCH_TIMEOUT = 35000;

// A search reads the store, so it is made once and not at each update.
let search = { hash: null };

function searchOnce({ type, containing, after }) {
  if (search.hash !== location.hash) {
    const found = get('keys', { type, containing, after }, SEARCH_TIMEOUT).catch(error => ({ error: error.message, keys: [] }));
    search = { hash: location.hash, found };
  }
  return search.found;
}

function searchResults({ keys, next, error }, { type, containing }) {
  const link = (key, text) => h('a', { href: href('grain', { type, key }) }, text);
  const none = next ? 'None so far.' : 'No stored grain has such a key.';
  return [
    problem(error) || table(['Key'], keys.map(key => [link(key, userText(key))]), none),
    h('p', { class: 'buttons' },
      next && h('a', { href: href('grains', { type, containing, after: next }) }, 'Search further'),
      containing && !keys.includes(containing) && link(containing, ['Open the key ', userText(containing)])),
  ];
}

const grainsPage = {
  title: 'Grains',
  needsGrains: true,
  async load(query) {
    const [silos, activity, found] = await Promise.all([get('silos'), getActivity(), query.type && searchOnce(query)]);
    return { silos, activity, found };
  },
  render({ silos, activity, found }, query) {
    const active = new Map();
    for (const type of silos.flatMap(silo => silo.grain_types)) active.set(type.name, (active.get(type.name) ?? 0) + type.active);
    const option = name => h('option', { value: name, selected: name === query.type && '' }, `${name} (${number(active.get(name))} active)`);
    const hottest = activity.busiest.filter(it => it.grain_type && (!query.type || it.grain_type === query.type));
    return h('div', { class: 'columns' },
      card('Find a grain',
        h('form', { 'data-page': 'grains', role: 'search' },
          h('select', { name: 'type', 'aria-label': 'Grain type' }, [...active.keys()].sort().map(option)),
          h('input', { name: 'containing', type: 'search', value: query.containing, placeholder: 'Key, or a part of it', 'aria-label': 'Key, or a part of it' }),
          h('button', {}, 'Search')),
        found && searchResults(found, query)),
      card('Hottest grains', busyTable(hottest, 'No grain has had a message just now.'), unanswered(activity)));
  },
};
