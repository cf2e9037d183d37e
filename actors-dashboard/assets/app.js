// Chooses the page by the address, and keeps it up to date.

const PAGES = { overview: overviewPage, actors: actorsPage, grains: grainsPage, grain: grainPage, silos: silosPage, incidents: incidentsPage };
const UPDATE_INTERVAL = 1500;

const [main, nav, silence, pause] = ['main', 'nav', '#silence', '#pause'].map(it => document.querySelector(it));
const isPaused = () => pause.getAttribute('aria-pressed') === 'true';
let [timer, latestUpdate, lastAnswer, shownHash] = [null, 0, null, null];

function route() {
  const [name, query] = location.hash.slice(1).split(/\?(.*)/s);
  const exists = Object.hasOwn(PAGES, name) && (settings.grains || !PAGES[name].needsGrains);
  return [exists ? name : 'overview', Object.fromEntries(new URLSearchParams(query))];
}

function showNavigation(current) {
  const tabs = Object.entries(PAGES).filter(([, page]) => !page.under && (settings.grains || !page.needsGrains));
  const tab = ([name, { title }]) => h('a', { href: `#${name}`, 'aria-current': name === (PAGES[current].under ?? current) && 'page' }, title);
  patch(nav, h('nav', {}, tabs.map(tab)));
  document.title = `${PAGES[current].title} · Actors`;
}

function show(content, points) {
  // Nothing that was typed or focused on one page carries over to the next.
  if (shownHash !== location.hash) {
    const hadFocus = main.contains(document.activeElement);
    main.replaceChildren();
    if (hadFocus) main.focus({ preventScroll: true });
  }
  shownHash = location.hash;
  patch(main, h('main', {}, content));
  drawCharts(points);
}

function noteAnswer(error) {
  lastAnswer = error ? lastAnswer : Date.now();
  const since = lastAnswer ? ` What you see is from ${clock(lastAnswer)}.` : '';
  const text = error ? `The process is not answering (${error.message}).${since}` : '';
  if (silence.textContent !== text) silence.textContent = text;
  silence.hidden = !error;
  main.classList.toggle('stale', !!error);
}

async function update() {
  clearTimeout(timer);
  const own = ++latestUpdate;
  try {
    settings ??= await get('settings');
    const [name, query] = route();
    showNavigation(name);
    const data = await PAGES[name].load(query);
    if (own !== latestUpdate) return;
    show(PAGES[name].render(data, query), data.points);
    noteAnswer(null);
  } catch (error) {
    if (own !== latestUpdate) return;
    if (error instanceof Refusal) show(card('That cannot be shown', problem(error.message)));
    else if (shownHash !== location.hash) show([]);
    noteAnswer(error instanceof Refusal ? null : error);
  }
  timer = setTimeout(updateIfWatched, UPDATE_INTERVAL);
}

// A tab that nobody looks at costs the process nothing.
function updateIfWatched() {
  if (!document.hidden && !isPaused()) update();
}

pause.onclick = () => {
  pause.setAttribute('aria-pressed', !isPaused());
  pause.textContent = isPaused() ? 'Paused: resume' : 'Pause';
  updateIfWatched();
};
main.onclick = ({ target }) => {
  if (target.dataset?.action) confirmChange(target.dataset, route()[1], update);
};
main.onsubmit = event => {
  event.preventDefault();
  search.hash = null;
  const next = href(event.target.dataset.page, Object.fromEntries(new FormData(event.target)));
  if (location.hash === next) update();
  else location.hash = next;
};
addEventListener('hashchange', () => {
  document.querySelector('dialog').close();
  search.hash = lastChange.hash = null;
  update();
});
addEventListener('resize', fitCharts);
document.addEventListener('visibilitychange', updateIfWatched);
update();
