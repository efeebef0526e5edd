// Starts the page, and follows the address, the search box and the token.

import { hasToken, setToken } from './api.js';
import { byId, update } from './dom.js';
import { watchHealth } from './health.js';
import { addressOf, currentPlace } from './place.js';
import { viewOf } from './views.js';

/** @import { View } from './views.js' */

const TICK_MS = 2000;
const TYPING_PAUSE_MS = 250;

const query = /** @type {HTMLInputElement} */ (byId('query'));
const token = /** @type {HTMLInputElement} */ (byId('token'));

/** Both are null while the page asks for a token. @type {ReturnType<typeof watchHealth> | null} */
let health = null;
/** @type {View | null} */
let view = null;
let typingTimer = 0;

function tick() {
  health?.tick();
  view?.panels.forEach((panel) => panel.tick());
}

function showPlace() {
  if (!health) return;
  const [kind, name] = currentPlace();
  const shown = (view = viewOf(kind, name));
  const arrange = () => view === shown && update(byId('outcome'), [shown.arrange()]);
  shown.panels.forEach((panel) => panel.watch(arrange));
  byId('view').replaceChildren(...shown.panels.map(({ node }) => node));
  byId('trail').hidden = !name;
  document.title = name ? `${name} · Tallymark` : 'Tallymark';
  arrange();
  tick();
}

function fillQuery() {
  const [kind, name] = currentPlace();
  query.value = kind === 'search' ? name : '';
}

function search() {
  clearTimeout(typingTimer);
  const text = query.value.trim();
  const address = text ? addressOf('search', text) : '#';
  // One step back leaves the search, however many letters were typed.
  if (currentPlace()[0] === 'search') history.replaceState(null, '', address);
  else history.pushState(null, '', address);
  showPlace();
}

/** For a text that is whole, which may be a colleague's link to a result. */
function searchOrFollow() {
  const text = query.value.trim();
  if (!text.startsWith(`${location.origin}${location.pathname}#`)) return search();
  clearTimeout(typingTimer);
  location.assign(text);
}

/** Nothing that one token has read is left on the page for the next. @param {boolean} needsToken */
function restart(needsToken) {
  health?.stop();
  health = needsToken ? null : watchHealth(askForToken);
  view = null;
  for (const id of ['view', 'troubles', 'updated']) byId(id).replaceChildren();
  byId('verdict').textContent = 'Asking the server…';
  Object.assign(byId('health'), { className: '', ariaBusy: 'true' });
  byId('login').hidden = !needsToken;
  byId('content').hidden = needsToken;
  byId('forget').hidden = !hasToken();
  showPlace();
}

function askForToken() {
  const reason = hasToken() ? 'That token is wrong, or has been replaced.' : 'This server needs a token.';
  setToken(null);
  restart(true);
  byId('login-reason').textContent = reason;
  token.focus();
}

byId('login').addEventListener('submit', (event) => {
  event.preventDefault();
  setToken(token.value);
  token.value = '';
  restart(false);
  query.focus();
});
byId('forget').addEventListener('click', () => {
  setToken(null);
  restart(false);
});
byId('search').addEventListener('submit', (event) => {
  event.preventDefault();
  searchOrFollow();
});
query.addEventListener('input', (event) => {
  const isPasted = event instanceof InputEvent && event.inputType === 'insertFromPaste';
  clearTimeout(typingTimer);
  typingTimer = isPasted ? setTimeout(searchOrFollow) : setTimeout(search, TYPING_PAUSE_MS);
});
addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  query.focus();
  query.select();
});
addEventListener('hashchange', () => {
  clearTimeout(typingTimer);
  fillQuery();
  showPlace();
  // The link that had the focus is gone.
  byId('view').focus({ preventScroll: true });
  byId(currentPlace()[1] ? 'search' : 'health').scrollIntoView({ block: 'nearest' });
});

fillQuery();
restart(false);
setInterval(() => document.hidden || tick(), TICK_MS);
