// The page of one grain, and the dialog that confirms a change to it.

const CHANGES = {
  passivate: ['Passivate', 'It handles what is queued, saves its state and leaves memory.'],
  kill: ['Kill', 'Its turn is dropped, with any change that is not committed. Queued calls then run on the stored state.'],
  replace_state: ['Replace state', 'This becomes its whole state. Anything that it has stored since you opened this dialog is lost.'],
  delete: ['Delete', 'Its state, tables, reminders, messages and receipts are deleted. This cannot be undone.'],
  discard: ['Discard', 'The message never takes effect. This cannot be undone.'],
};

// The state that the page shows, and what the last change did.
let shownState = null;
let lastChange = { hash: null };

const changeButton = (action, id) => settings.changes &&
  h('button', { type: 'button', class: action !== 'passivate' && 'danger', 'data-action': action, 'data-id': id, 'data-key': `${action} ${id}` }, CHANGES[action][0]);

function confirmChange({ action, id }, { type, key }, then) {
  const part = id => document.getElementById(id);
  const [dialog, editor, confirm, [label, effect]] = [document.querySelector('dialog'), part('new-state'), part('confirm'), CHANGES[action]];
  part('question').replaceChildren(`${label}${id ? ` message ${id} of` : ':'} ${type} `, userText(key), '?');
  part('effect').textContent = effect;
  part('refusal').textContent = '';
  editor.hidden = action !== 'replace_state';
  editor.value = shownState ?? '';
  confirm.textContent = label;
  part('cancel').onclick = () => dialog.close();
  confirm.onclick = async () => {
    confirm.disabled = true;
    try {
      const { changed } = await post('change', { type, key, action, id: id && Number(id), state: editor.hidden ? undefined : editor.value });
      lastChange = { hash: location.hash, text: `${label}: ${changed ? 'done' : 'there was nothing to do'}.` };
      dialog.close();
      then();
    } catch (error) {
      part('refusal').textContent = error instanceof Refusal ? error.message : `No answer, so it may or may not be done: ${error.message}`;
    }
    confirm.disabled = false;
  };
  dialog.showModal();
}

const HIDDEN = 'The program does not show contents. That is turned on with Dashboard::show_contents.';

function stateCard({ version, size, state, problem: cause }) {
  if (version === null) return card('State', note('It has stored no state.'));
  return card('State', note(`As last committed: version ${version}, ${number(size)} bytes.`), problem(cause),
    settings.contents ? state !== null && h('pre', { id: 'state', tabindex: 0 }, state) : note(HIDDEN));
}

function tablesCard(names, rows, query) {
  const link = (table, text, after) => h('a', { href: href('grain', { ...query, table, after }) }, text);
  const row = it => [h('code', {}, it.key ?? 'damaged'), h('code', {}, it.value ?? 'damaged')];
  return card('Tables',
    names.length ? h('p', { class: 'buttons' }, names.map(name => (settings.contents ? link(name, userText(name)) : userText(name)))) : note('It has none.'),
    rows && [table([`Key in ${query.table}`, 'Value'], rows.rows.map(row), 'The table is empty.'), rows.next && h('p', {}, link(query.table, 'Next rows', rows.next))]);
}

function storedCards(stored, rows, query) {
  const message = it => [
    [`${it.id} `, h('code', {}, it.handler || 'damaged')], it.arguments && h('code', {}, it.arguments),
    [`${it.sender_type} `, userText(it.sender)], clock(it.sent), changeButton('discard', it.id),
  ];
  const reminder = it => [
    userText(it.name), [clock(it.due), it.retry && h('span', { class: 'problem' }, ` failed; next try ${clock(it.retry)}`)],
    it.period_ms ? duration(it.period_ms / 1000) : 'once',
  ];
  return [
    stateCard(stored),
    card('Inbox', table(['Message', 'Arguments', 'From', 'Sent', ''], stored.inbox.map(message), 'No durable message waits.')),
    h('div', { class: 'columns' },
      card('Reminders', table(['Name', 'Due', 'Every'], stored.reminders.map(reminder), 'It has none.')),
      tablesCard(stored.tables, rows, query)),
  ];
}

const grainPage = {
  title: 'Grain',
  under: 'grains',
  needsGrains: true,
  async load(query) {
    const [grain, rows] = await Promise.all([get('grain', query), query.table && get('rows', query)]);
    return { ...grain, rows };
  },
  render({ active, stored, error, rows }, query) {
    shownState = stored?.state;
    const place = actor => [actor.silo ?? 'this process', doing(actor), number(actor.queued)];
    return [
      h('h1', {}, `${query.type} `, userText(query.key)),
      card('Activation',
        h('div', {}, active && table(['Silo', 'Doing', '#Queued'], active.map(place), 'It is not in memory.'), problem(error)),
        h('p', { class: 'buttons' }, ['passivate', 'kill', 'replace_state', 'delete'].map(action => changeButton(action))),
        h('p', { class: 'good', role: 'status' }, lastChange.hash === location.hash && lastChange.text)),
      stored && storedCards(stored, rows, query),
    ];
  },
};
