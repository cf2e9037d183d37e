// Requests to the JSON API, which is under the page's own path.

const API = `${location.origin}${location.pathname.replace(/\/$/, '')}/api/`;
const READ_TIMEOUT = 5000;

// The process has answered, and has said no.
class Refusal extends Error {}

async function request(path, options) {
  const response = await fetch(API + path, options);
  const body = await response.json().catch(() => { throw new Error(`HTTP ${response.status}`); });
  if (!response.ok) throw body.error ? new Refusal(body.error) : new Error(`HTTP ${response.status}`);
  return body;
}

const get = (name, values = {}, timeout = READ_TIMEOUT) =>
  request(`${name}?${new URLSearchParams(present(values))}`, { signal: AbortSignal.timeout(timeout) });

const post = (name, body) =>
  request(name, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) });

let settings;

// Without grains, or while they do not answer, a page still shows this process.
const getActivity = () => (settings.grains ? get('activity') : Promise.resolve({}))
  .catch(error => ({ unanswered: [error.message] }))
  .then(activity => ({ busiest: [], stuck: [], unanswered: [], ...activity }));
