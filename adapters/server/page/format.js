// Numbers, times and messages as people read them.

const MOMENT = new Intl.DateTimeFormat('en-GB', {
  year: 'numeric', month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit',
});
const RELATIVE = new Intl.RelativeTimeFormat('en');
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [['year', 31_556_952_000], ['day', 86_400_000], ['hour', 3_600_000], ['minute', 60_000]];
const LATEST_DATE_MS = 8.64e15;

export const TIME_ZONE = MOMENT.resolvedOptions().timeZone;

/** @param {number} number */
export const figure = (number) => number.toLocaleString('en');

/** @param {number} change */
export const signed = (change) => `${['−', '', '+'][Math.sign(change) + 1]}${figure(Math.abs(change))}`;

/** @param {number} number @param {string} one @param {string} many */
export const counted = (number, one, many = `${one}s`) => `${figure(number)} ${number === 1 ? one : many}`;

/** In the browser's time zone. @param {number} unixMs */
export const moment = (unixMs) => (unixMs > LATEST_DATE_MS ? 'the far future' : MOMENT.format(unixMs));

/** @param {number} unixMs @param {number} nowMs */
export function relative(unixMs, nowMs = Date.now()) {
  const ahead = unixMs - nowMs;
  const unit = UNITS.find(([, length]) => Math.abs(ahead) >= length);
  if (unit) return RELATIVE.format(Math.round(ahead / unit[1]), unit[0]);
  return ahead > 0 ? 'within a minute' : 'just now';
}

/** @param {number} unixMs */
export const momentAndRelative = (unixMs) => `${moment(unixMs)} (${relative(unixMs)})`;

/** The server's messages have no capital and no full stop. @param {string} text */
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}${text.endsWith('.') ? '' : '.'}`;
