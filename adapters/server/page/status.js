// Users' text only ever becomes a text node or a query value.

const REFRESH_MS = 2000;
const TIMEOUT_MS = 10000;
const PAGE_SIZE = 20;
const MOST_CELLS = 8192;
// A cell that stands for several worker ids shows the first of these that any of them has.
const STATES = ['conflict', 'leased', 'permanent', 'retired', 'left_out', 'free'];

const find = (selector) => document.querySelector(selector);
const figure = (number) => number.toLocaleString('en');
const label = (state) => (state === 'conflict' ? 'in conflict' : state.replace('_', ' '));

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

async function get(path, query = {}) {
  const token = sessionStorage.getItem('token');
  const response = await fetch(`v1/${path}?${new URLSearchParams(query)}`, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error('the server does not answer');
  });
  const body = await response.json().catch(() => null);
  if (!response.ok || !body) {
    throw Object.assign(new Error(body?.detail ?? `status ${response.status}`), { code: body?.code });
  }
  return body;
}

// Leaves the page alone while nothing has changed, so that text on it can be selected.
function whenChanged(show) {
  let shown;
  return (data) => {
    const text = JSON.stringify(data);
    if (text !== shown) {
      shown = text;
      show(data);
    }
  };
}

function describe({ worker, state, retired, owners }) {
  const names = owners.map(({ kind, name }) => (kind === 'device' ? `device ${name}` : name));
  const why = state === 'conflict' && retired ? ', claimed although retired' : '';
  return `${worker}: ${label(state)}${why}${names.length ? ` (${names.join(', ')})` : ''}`;
}

const showPool = whenChanged(({ layout, permanent, leases, workers }) => {
  const ranges = [permanent, leases].filter(Boolean);
  const isInRange = (worker) => ranges.some(({ first, last }) => first <= worker && worker <= last);
  const span = (range) => (range ? `${range.first}–${range.last}` : 'none');
  const ends = [...ranges.flatMap(({ first, last }) => [first, last]), ...workers.map((it) => it.worker)];
  const lowest = ends.reduce((a, b) => Math.min(a, b));
  const start = lowest - (lowest % 64);
  const size = ends.reduce((a, b) => Math.max(a, b)) + 1 - start;
  const each = Math.ceil(size / MOST_CELLS);

  const cells = Array.from({ length: Math.ceil(size / each) }, () => []);
  workers.forEach((entry) => cells[Math.floor((entry.worker - start) / each)].push(entry));
  find('#map').replaceChildren(...cells.map((entries, at) => {
    const worker = start + at * each;
    const unused = isInRange(worker) ? 'free' : 'outside';
    const cell = element('i', STATES.find((state) => entries.some((it) => it.state === state)) ?? unused);
    cell.dataset.worker = worker;
    cell.title = entries.map(describe).join('; ') || `${worker}: ${unused.replace('side', 'side the ranges')}`;
    return cell;
  }));

  const total = ranges.reduce((sum, { first, last }) => sum + last + 1 - first, 0);
  const count = (state) => (state === 'free'
    ? total - workers.filter((it) => isInRange(it.worker)).length
    : workers.filter((it) => it.state === state).length);
  const shown = ['free', 'permanent', 'leased', 'conflict', ...['retired', 'left_out'].filter(count)];
  find('#worker-legend').replaceChildren(...shown.map((state) =>
    element('li', '', element('i', state), `${figure(count(state))} ${label(state)}`)));
  find('#ranges').textContent = `Layout ${layout}. Permanent: ${span(permanent)}. Leased: ${span(leases)}.`
    + (each > 1 ? ` A square is ${figure(each)} worker ids.` : '');
  const conflicts = workers.filter((it) => it.state === 'conflict');
  find('#conflicts').replaceChildren(...conflicts.map((entry) => element('li', '', describe(entry))));
});

async function refreshPool() {
  const { layout, permanent_range: permanent, lease_range: leases, workers } = await get('workers');
  // Without the times, which change with every renewal.
  const used = workers.filter((it) => it.state !== 'free')
    .map(({ worker, state, retired, owners }) => ({ worker, state, retired, owners }));
  showPool({ layout, permanent, leases, workers: used });
}

const showSuspension = whenChanged(({ suspended, remedy }) => {
  find('#suspension').textContent = suspended ? `${remedy[0].toUpperCase()}${remedy.slice(1)}.` : '';
  find('#suspension').hidden = !suspended;
});

const refreshStatus = async () => showSuspension(await get('status'));

function counterCells({ value }) {
  return [element('td', '', value)];
}

function stockCells(stock) {
  const parts = ['available', 'reserved', 'completed'];
  const bar = element('div', 'bar', ...parts.filter((part) => stock[part] > 0).map((part) => {
    const piece = element('i', part);
    piece.style.flexGrow = (100 * stock[part]) / (stock.available + stock.reserved + stock.completed);
    return piece;
  }));
  bar.title = parts.map((part) => `${figure(stock[part])} ${part}`).join(', ');
  return [element('td', '', bar), element('td', '', parts.map((part) => figure(stock[part])).join(' / '))];
}

// A table with search and paging. Gives the function that refreshes it.
function pagedTable(path, cellsOf) {
  const [search, rows, previous, next, place] = ['input', 'tbody', '.previous', '.next', 'nav span']
    .map((selector) => find(`#${path} ${selector}`));
  // Where each page up to this one begins, and where the next does.
  let starts = [''];
  let nextStart = null;
  let latest = 0;

  const show = whenChanged(({ entries, page, isSearch }) => {
    const row = (entry) => element('tr', '', element('th', '', element('bdi', '', entry.name)), ...cellsOf(entry));
    const none = element('tr', '', element('td', '', isSearch ? 'No name has that in it.' : 'None yet.'));
    rows.replaceChildren(...(entries.length ? entries.map(row) : [none]));
    place.textContent = `Page ${page}`;
  });

  async function refresh() {
    const turn = ++latest;
    const entries = [];
    let after = starts.at(-1);
    // A search can give short pages.
    while (after !== null && entries.length < PAGE_SIZE) {
      const page = await get(path, { after, limit: PAGE_SIZE - entries.length, search: search.value.trim() });
      if (turn !== latest) return;
      entries.push(...page.entries);
      after = page.next;
    }
    nextStart = after;
    previous.disabled = starts.length === 1;
    next.disabled = nextStart === null;
    next.parentElement.hidden = previous.disabled && next.disabled;
    show({ entries, page: starts.length, isSearch: search.value.trim() !== '' });
  }

  function goTo(newStarts) {
    starts = newStarts;
    previous.disabled = next.disabled = true;
    refresh().catch(showState);
  }

  search.addEventListener('input', () => goTo(['']));
  previous.addEventListener('click', () => goTo(starts.slice(0, -1)));
  next.addEventListener('click', () => goTo([...starts, nextStart]));
  return refresh;
}

async function decode() {
  const pasted = find('#pasted').value;
  const pair = ([name, value], className = '') => [element('dt', '', name), element('dd', className, value)];
  const fields = pasted.trim() === '' ? [] : await get('decode', { id: pasted }).then(
    ({ id, time, worker, sequence, format, could_be: other }) => [
      ['Id', id], ['Time', time], ['Worker', worker], ['Sequence', sequence],
      ['Read as', other ? `${format}; it could also be ${other}` : format],
    ].flatMap((field) => pair(field)),
    (error) => pair(['Cannot decode', error.message], 'failing'),
  );
  if (find('#pasted').value === pasted) find('#fields').replaceChildren(...fields);
}

function showState(error) {
  const needsToken = error?.code === 'unauthorized';
  const wanted = sessionStorage.getItem('token') ? 'That token is wrong.' : 'This server needs a token.';
  const failure = needsToken ? wanted : `Out of date: ${error?.message}`;
  find('#state').textContent = error ? failure : `Updated at ${new Date().toLocaleTimeString()}`;
  find('#state').classList.toggle('failing', Boolean(error));
  find('main').classList.toggle('stale', Boolean(error));
  find('main').hidden = needsToken;
  find('#login').hidden = !needsToken;
}

const tables = [pagedTable('stocks', stockCells), pagedTable('counters', counterCells)];
const refreshers = [refreshStatus, refreshPool, ...tables];
const refreshAll = () => Promise.all(refreshers.map((refresh) => refresh())).then(() => showState(), showState);

find('#pasted').addEventListener('input', decode);
find('#map').addEventListener('pointerover', ({ target }) => {
  if (target.title) find('#pointed').textContent = target.title;
});
find('#login').addEventListener('submit', (event) => {
  event.preventDefault();
  // A header cannot carry anything else, and no token has it.
  sessionStorage.setItem('token', find('#token').value.trim().replace(/[^!-~]/g, '?'));
  refreshAll();
});

for (;;) {
  if (!document.hidden) await refreshAll();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
