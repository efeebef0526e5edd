// The small pieces that the panels are made of.

import { element } from './dom.js';
import { addressOf } from './place.js';

/** @import { Child } from './dom.js' */
/** @import { Kind } from './place.js' */

/** A row with more digits and commas than this needs the page's whole width. */
const BROAD_FIGURES = 26;

/** Isolated, so that right-to-left text cannot reorder what is around it. @param {string} text */
export const userText = (text) => element('bdi', {}, text);

/** @param {Kind} kind @param {string} name */
export const link = (kind, name) => element('a', { href: addressOf(kind, name) }, userText(name));

/** @param {Child[]} children */
export const note = (...children) => element('p.note', {}, ...children);

/** @param {Child[]} children */
export const warning = (...children) => element('p.callout', {}, ...children);

/** @param {'good' | 'warn' | 'bad' | 'info' | 'plain'} tone @param {string} text */
export const badge = (tone, text) => element(`span.badge.${tone}`, {}, text);

/** A line may break between a command's words, but not after a flag's dashes. @param {string} text */
const command = (text) =>
  element('code', {}, ...text.split(' ').flatMap((word, at) => [at > 0 && ' ', element('span', {}, word)]));

/** A message of the server, with its `commands` set apart. @param {string} text */
export const withCode = (text) => text.split('`').map((part, at) => (at % 2 ? command(part) : part));

/** @param {[label: string, value: Child][]} pairs those with no value are left out */
export function facts(pairs) {
  return element('dl.facts', {}, ...pairs.flatMap(([label, value]) =>
    (value ? [element('dt', {}, label), element('dd', {}, value)] : [])));
}

/** Large figures. @param {[label: string, value: string, colour?: string, detail?: Child][]} figures */
export function tiles(figures) {
  return element('dl.tiles', {}, ...figures.map(([label, value, colour, detail]) => element('div', {},
    element('dt', {}, colour && element(`i.${colour}`), label), element('dd.number', {}, value),
    detail && element('dd.note', {}, detail))));
}

/**
 * @template T
 * @typedef {[heading: string, style: 'name' | 'text' | 'number' | 'time', cell: (row: T) => Child]} Column
 */

/**
 * In a narrow panel the rows wrap, and each figure is labelled in its cell.
 * @template T
 * @param {Column<T>[]} columns
 * @param {T[]} rows
 */
export function table(columns, rows) {
  const headings = columns.map(([heading, style]) => element(`th.${style}`, { scope: 'col' }, heading));
  const body = rows.map((row) => element('tr', {}, ...columns.map(([heading, style, cell]) => (style === 'name'
    ? element('th.name', { scope: 'row' }, cell(row))
    : element(`td.${style}`, { 'data-label': heading }, cell(row))))));
  const isBroad = body.some((row) =>
    Array.from(row.querySelectorAll('.number'), (cell) => cell.textContent).join('').length > BROAD_FIGURES);
  return element(isBroad ? 'table.broad' : 'table', {},
    element('thead', {}, element('tr', {}, ...headings)), element('tbody', {}, ...body));
}

/**
 * @param {number} page
 * @param {[label: string, go: (() => void) | false]} back
 * @param {[label: string, go: (() => void) | false]} forward
 */
export function pager(page, back, forward) {
  // A button that is really disabled would drop the focus.
  const button = (/** @type {string} */ name, /** @type {typeof back} */ [label, go]) =>
    element(`button.${name}`, { 'aria-disabled': String(!go), onclick: go || undefined }, label);
  return Boolean(back[1] || forward[1]) && element('div.pager', {},
    button('back', back), element('span.note', { role: 'status' }, `Page ${page}`), button('forward', forward));
}
