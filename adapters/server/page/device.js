// Devices that sell offline: the list, with the silent ones first, and one device with its books.

import { get } from './api.js';
import { element } from './dom.js';
import { counted, figure, moment, momentAndRelative, relative } from './format.js';
import { HIDDEN, historyOf } from './history.js';
import { listing } from './listing.js';
import { panel } from './panel.js';
import { addressOf } from './place.js';
import { badge, facts, link, note, table, userText, warning, withCode } from './widgets.js';

/** @import { Device, DeviceHealth, DeviceStock, Fleet } from './types.js' */
/** @import { Column } from './widgets.js' */

/** @param {DeviceHealth} entry */
function badges({ silent, device: { revoked, stopped, books_differ: differs } }) {
  const shown = [
    silent && badge('warn', 'silent'), differs && badge('bad', 'books differ'),
    stopped && badge('bad', 'lending stopped'), revoked && badge('plain', 'revoked'),
  ].filter((it) => !!it);
  return shown.length > 0 && element('span.badges', {}, ...shown.flatMap((it) => [' ', it]));
}

/** @param {Device} device */
function differences({ stocks }) {
  const lines = stocks.flatMap(({ name, shortfall, surplus }) => [
    shortfall > 0 && element('div.note', {}, userText(name), `: ${figure(shortfall)} may be oversold`),
    surplus > 0 && element('div.note', {}, userText(name), `: ${figure(surplus)} written off as sold, then returned`),
  ]);
  return element('div', {}, ...lines.filter((it) => !!it));
}

/** @param {Fleet} fleet @returns {Column<DeviceHealth>[]} */
const columns = ({ now_ms: now }) => [
  ['Serial', 'name', (entry) =>
    element('div', {}, link('device', entry.device.serial), badges(entry), differences(entry.device))],
  ['Last report', 'number', ({ device: { last_report_ms: time } }) => (time === null ? 'never' : relative(time, now))],
  ['Units out', 'number', ({ device }) => figure(device.stocks.reduce((sum, { out }) => sum + out, 0))],
];

/** @param {Fleet} fleet */
function summary({ total, silent, differing }) {
  const part = (/** @type {string} */ only, /** @type {string} */ text) =>
    element('a', { href: addressOf('devices', only) }, text);
  return note(part('all', counted(total, 'device')), ': ', part('silent', `${figure(silent)} silent`),
    ' for over an hour, ', part('differing', `${figure(differing)} whose books differ`), '.');
}

/** @param {{ search?: string, only?: string }} which */
export function deviceList({ search = '', only = 'all' }) {
  const titles = new Map([
    ['silent', 'Silent devices'], ['differing', 'Devices whose books differ'], ['stopped', 'Devices that are lent nothing'],
  ]);
  return listing({
    id: 'devices',
    title: titles.get(only) ?? 'Devices',
    path: 'health/devices',
    query: { search, only },
    except: search,
    none: 'None.',
    columns,
    summary: search ? undefined : summary,
  });
}

/** @type {Column<DeviceStock>[]} */
const BOOKS = [
  ['Stock', 'name', ({ name }) => link('stock', name)],
  ['Level', 'number', ({ level }) => figure(level)],
  ['Out', 'number', ({ out }) => figure(out)],
  ['Sold', 'number', ({ sold }) => figure(sold)],
  ['Returned', 'number', ({ returned }) => figure(returned)],
  ['Shortfall', 'number', ({ shortfall }) => (shortfall ? badge('bad', figure(shortfall)) : '0')],
  ['Surplus', 'number', ({ surplus }) => (surplus ? badge('warn', figure(surplus)) : '0')],
];

/** @param {DeviceHealth} entry */
function present(entry) {
  const { remedy, last_report_ms: last, added_ms: added, stocks, incarnations } = entry.device;
  return element('div', {},
    remedy && warning(...withCode(remedy)),
    facts([
      ['State', badges(entry) || badge('good', 'active')],
      ['Last report', last === null ? 'never' : momentAndRelative(last)],
      ['Added', momentAndRelative(added)],
    ]),
    element('div.books', {}, element('h3', {}, 'Books'),
      stocks.length > 0 ? table(BOOKS, stocks) : note('No stock is allotted to it.')),
    incarnations.length > 0 && element('div.incarnations', {},
      element('h3', {}, 'Incarnations'),
      note('A device that is wiped comes back as a new incarnation. The units of the old one stay out until it is written off.'),
      table([
        ['Incarnation', 'name', ({ id, written_off: isOff }) => element('div', {}, id, ' ', isOff && badge('plain', 'written off'))],
        ['Loans', 'text', ({ loans }) => element('div', {}, ...loans.map((loan) => element('div', {}, userText(loan.name),
          `: ${figure(loan.granted)} granted, ${figure(loan.sold)} sold, ${figure(loan.returned)} returned`,
          loan.written_off_sold !== null && `; ${figure(loan.written_off_sold)} written off as sold`)))],
        ['Last report', 'number', ({ last_report_ms: time }) => moment(time)],
      ], incarnations)));
}

/** @param {string} serial */
export function devicePanel(serial) {
  const history = historyOf(serial, ({ op }) => op.startsWith('device_'));
  return panel({
    id: 'device',
    title: [element('span.kind', {}, 'Device '), userText(serial)],
    isWide: true,
    load: () => Promise.all([/** @type {Promise<Fleet>} */ (get('health/devices', { serial })), history.load()]),
    isEmpty: ([{ entries }]) => entries.length === 0,
    render: ([{ entries: [entry] }, stretch], { refresh }) => (entry
      ? [present(entry), history.render(stretch, refresh, ({ text }) => (text && text !== HIDDEN ? [': ', userText(text)] : []))]
      : [note('No device has this serial number.')]),
  });
}
