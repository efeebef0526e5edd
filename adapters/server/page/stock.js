// Stocks: the list, and one stock with its chart and the entries that explain it.

import { getNamed } from './api.js';
import { chart } from './chart.js';
import { element } from './dom.js';
import { counted, figure, moment, signed } from './format.js';
import { action, borrowerOf, HIDDEN, historyOf, quotedNote } from './history.js';
import { listing } from './listing.js';
import { panel } from './panel.js';
import { link, note, tiles, userText } from './widgets.js';

/** @import { Figures, JournalEntry, Stock } from './types.js' */
/** @import { Column } from './widgets.js' */

const ENTRIES_IN_CHART = 200;
const PARTS = /** @type {const} */ (['available', 'reserved', 'completed']);

/** @param {Figures} stock */
function bar(stock) {
  const total = stock.available + stock.reserved + stock.completed;
  let x = 0;
  return element('svg.bar', { viewBox: '0 0 100 1', preserveAspectRatio: 'none', 'aria-hidden': 'true' },
    ...PARTS.map((part) => {
      const width = (100 * stock[part]) / Math.max(total, 1);
      x += width;
      return element(`rect.${part}`, { x: x - width, width, height: 1 });
    }));
}

/** @type {Column<Stock>[]} */
const COLUMNS = [
  ['Name', 'name', (stock) => element('div', {}, link('stock', stock.name), bar(stock))],
  ['Available', 'number', (stock) => figure(stock.available)],
  ['Reserved', 'number', (stock) => figure(stock.reserved)],
  ['Completed', 'number', (stock) => figure(stock.completed)],
];

/** @param {string} search */
export const stockList = (search = '') =>
  listing({ id: 'stocks', title: 'Stock', path: 'stocks', query: { search }, except: search, columns: () => COLUMNS });

/** @param {string} key of a hold */
function holder(key) {
  const serial = borrowerOf(key);
  if (serial) return link('device', serial);
  return key === HIDDEN ? 'another team’s' : link('hold', key);
}

/** @param {string} name */
export function stockPanel(name) {
  const itemOf = (/** @type {JournalEntry} */ entry) => entry.items?.find((item) => item.name === name);
  const history = historyOf(name, (entry) => entry.op.startsWith('stock_') || !!itemOf(entry), ENTRIES_IN_CHART);
  const changeOf = (/** @type {JournalEntry} */ entry) => (itemOf(entry) ?? entry).available_change ?? 0;
  /** A deleted stock has no figures. @param {JournalEntry} entry */
  const levelOf = (entry) => (itemOf(entry) ?? entry).stock ?? { available: 0, reserved: 0 };
  /** @param {JournalEntry} entry */
  function details(entry) {
    // A sale leaves the available units as they are, so the change does not show it.
    const sold = entry.op.endsWith('_complete') ? itemOf(entry)?.completed ?? entry.moved : undefined;
    const hold = entry.items && holder(entry.name);
    return [hold && ': ', hold, sold !== undefined && ` (${figure(sold)} sold${entry.hold?.state === 'open' ? ' so far' : ''})`];
  }
  /** @type {string | undefined} */
  let pickedCursor;

  /** @param {JournalEntry[]} entries @param {() => void} redraw */
  function levelChart(entries, redraw) {
    const picked = entries.findIndex(({ cursor }) => cursor === pickedCursor);
    const entry = entries[picked];
    const quoted = entry && quotedNote(entry);
    const caption = !entry ? ['For what happened, point at the chart or use the arrow keys.'] : [
      `${moment(entry.time_ms)}: ${action(entry)}`, ...details(entry), quoted && userText(` ${quoted}`),
      `. ${figure(levelOf(entry).available)} available (${signed(changeOf(entry))}), `,
      `${figure(levelOf(entry).reserved)} reserved.`];
    return chart(entries.map((it) => ({ timeMs: it.time_ms, ...levelOf(it) })), picked, caption, (index) => {
      pickedCursor = entries[index].cursor;
      redraw();
    });
  }

  /** How each kind of entry has moved the available units. @param {JournalEntry[]} entries */
  function causes(entries) {
    /** @type {Map<string, number>} */
    const sums = new Map();
    entries.forEach((entry) => sums.set(action(entry), (sums.get(action(entry)) ?? 0) + changeOf(entry)));
    const moves = [...sums].filter(([, sum]) => sum !== 0).sort((a, b) => b[1] - a[1]);
    return moves.length > 0 && element('div.causes', {},
      element('h3', {}, `What moved the available units, over ${counted(entries.length, 'change')}`),
      element('ul.legend', {}, ...moves.map(([cause, sum]) =>
        element('li', {}, `${cause} `, element('strong.number', {}, signed(sum))))));
  }

  return panel({
    id: 'stock',
    title: [element('span.kind', {}, 'Stock '), userText(name)],
    isWide: true,
    load: () => Promise.all([/** @type {Promise<Stock | null>} */ (getNamed('stocks', name)), history.load()]),
    isEmpty: ([stock, { entries }]) => !stock && entries.length === 0,
    render: ([stock, stretch], { refresh, redraw }) => [
      stock ? tiles([
        ['Available', figure(stock.available), 'available'],
        ['Reserved', figure(stock.reserved), 'reserved', stock.held > 0 && `${figure(stock.held)} in holds`],
        ['Completed', figure(stock.completed)],
      ]) : note('There is no stock of this name now.'),
      stretch.entries.length > 0 && levelChart(stretch.entries, redraw),
      stretch.entries.length > 0 && causes(stretch.entries),
      history.render(stretch, refresh, details, [
        ['Change', 'number', (entry) => signed(changeOf(entry))],
        ['Available', 'number', (entry) => figure(levelOf(entry).available)],
        ['Reserved', 'number', (entry) => figure(levelOf(entry).reserved)],
      ]),
    ],
  });
}
