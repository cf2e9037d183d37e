// The overview's charts. Each series is a field of the points, a label and a colour.

const CHARTS = {
  rate: { title: 'Messages a second', format: compact, series: [['rate', 'handled', 'blue']] },
  latency: {
    title: 'Latency', format: duration, isSampled: true,
    series: [['turn_p50', 'turn p50', 'green'], ['turn_p99', 'turn p99', 'blue'], ['queue_p99', 'queue p99', 'amber']],
  },
  queued: { title: 'Mailbox depth', format: compact, series: [['queued', 'queued, while watched', 'violet']] },
  failures: {
    title: 'Failures and restarts', format: compact,
    series: [['failures', 'failures', 'red'], ['restarts', 'restarts', 'amber'], ['dead_letters', 'dead letters', 'violet']],
  },
};
const CHART_HEIGHT = 150;

const plots = new Map();
const colour = name => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

const chartCards = () => h('div', { class: 'charts' }, Object.entries(CHARTS).map(([name, { title }]) =>
  card(title, h('div', { class: 'chart', 'data-chart': name, 'data-key': name }))));

function newPlot(element, { format, series, isSampled }) {
  const axis = { stroke: colour('faint'), grid: { stroke: colour('line'), width: 1 }, ticks: { show: false } };
  const time = seconds => new Date(seconds * 1000).toLocaleTimeString([], { hourCycle: 'h23' });
  // Unless the pointer is over the chart, the legend has the latest values.
  const value = (plot, pointed, line, index) => {
    const shown = index === null ? plot.data[line]?.findLast(it => it !== null) : pointed;
    return (shown ?? null) === null ? '–' : format(shown);
  };
  const line = ([, label, name]) => ({ label, stroke: colour(name), width: 1.5, spanGaps: isSampled, points: { show: false }, value });
  return new uPlot({
    width: element.clientWidth,
    height: CHART_HEIGHT,
    // Leaves room for the last label of the time axis.
    padding: [10, 30, 0, 0],
    cursor: { drag: { x: false }, y: false },
    scales: { y: { range: (_, low, high) => [0, high > 0 ? high * 1.1 : 1] } },
    axes: [
      { ...axis, size: 28, space: 80, values: (_, ticks) => ticks.map(time) },
      { ...axis, size: 56, values: (_, ticks) => ticks.map(format) },
    ],
    series: [{}, ...series.map(line)],
  }, [[], ...series.map(() => [])], element);
}

// Call after each update of the page.
function drawCharts(points) {
  for (const [element, plot] of plots) {
    if (!element.isConnected && plots.delete(element)) plot.destroy();
  }
  for (const element of document.querySelectorAll('[data-chart]')) {
    const chart = CHARTS[element.dataset.chart];
    if (!plots.has(element)) plots.set(element, newPlot(element, chart));
    plots.get(element).setData(['time', ...chart.series.map(([field]) => field)].map(field => points.map(point => point[field])));
  }
  fitCharts();
}

function fitCharts() {
  for (const [element, plot] of plots) plot.setSize({ width: element.clientWidth, height: CHART_HEIGHT });
}
