// The picture of who waits for whom. Arrows point right, so the cause of a chain of waits is at its end.

const BOX = { width: 230, height: 48, across: 290, down: 60, letters: 30 };
const MOST_BOXES_IN_COLUMN = 8;

// How many waits lie between each actor and the end of its chain.
function distances(byId) {
  const found = new Map();
  const measure = id => {
    if (!found.has(id)) {
      // A cycle ends here.
      found.set(id, 0);
      const targets = byId.get(id).waiting_for.map(([target]) => target).filter(target => byId.has(target));
      found.set(id, Math.max(-1, ...targets.map(measure)) + 1);
    }
    return found.get(id);
  };
  [...byId.keys()].forEach(measure);
  return found;
}

function waitsPicture(actors) {
  const byId = new Map(actors.map(actor => [actor.id, actor]));
  const distance = distances(byId);
  const last = Math.max(...distance.values());
  const [heights, places] = [Array(last + 1).fill(0), new Map()];
  for (const actor of actors) {
    const column = last - distance.get(actor.id);
    if (heights[column] < MOST_BOXES_IN_COLUMN) places.set(actor.id, { x: column * BOX.across + 2, y: heights[column]++ * BOX.down + 2 });
  }

  const cut = text => ([...text].length > BOX.letters ? `${[...text].slice(0, BOX.letters - 1).join('')}…` : text);
  const box = ([id, { x, y }]) => {
    const actor = byId.get(id);
    const state = actor.running ? `${isCause(actor) ? 'stuck ' : ''}in ${actor.running}` : 'between turns';
    const detail = actor.stuck_ms ? `${state}, ${duration(actor.stuck_ms / 1000)}` : state;
    return svg('g', { class: isCause(actor) && 'cause', transform: `translate(${x} ${y})` },
      svg('title', {}, `${plainName(actor)}: ${detail}`),
      svg('rect', { width: BOX.width, height: BOX.height, rx: 6 }),
      svg('text', { x: 10, y: 20 }, cut(plainName(actor))),
      svg('text', { x: 10, y: 38 }, cut(detail)));
  };
  const arrows = ([id, from]) => byId.get(id).waiting_for.filter(([target]) => places.has(target)).map(([target]) => {
    const [x, y] = [from.x + BOX.width, from.y + BOX.height / 2];
    const [endX, endY] = [places.get(target).x - 3, places.get(target).y + BOX.height / 2];
    return svg('path', { d: `M${x} ${y} C${x + 30} ${y} ${endX - 30} ${endY} ${endX} ${endY} m-7 -5 l7 5 l-7 5` });
  });
  const size = { width: last * BOX.across + BOX.width + 4, height: Math.max(...heights) * BOX.down };
  const label = 'Who waits for whom. The table below says the same.';
  return [
    h('div', { class: 'scroll from-end' }, svg('svg', { class: 'waits', role: 'img', 'aria-label': label, ...size }, [...places].map(arrows), [...places].map(box))),
    places.size < actors.length && note(`${actors.length - places.size} more are not drawn.`),
  ];
}
