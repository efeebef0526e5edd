// A card that reads its own data, and says so when it cannot.

import { element, update } from './dom.js';
import { sentence } from './format.js';
import { poll } from './poll.js';
import { warning, withCode } from './widgets.js';

/** @import { Problem } from './api.js' */
/** @import { Child } from './dom.js' */

/**
 * @typedef {'loading' | 'found' | 'empty' | 'refused' | 'failed'} State
 * @typedef {object} Panel
 * @property {Element} node
 * @property {() => void} tick
 * @property {() => State} state
 * @property {() => boolean} hasContent whether it shows something that it found, perhaps out of date
 * @property {(onChange: () => void) => void} watch
 * @typedef {{ refresh: () => void, redraw: () => void }} Controls
 */

/** The codes that asking again will not change. */
const REFUSALS = ['forbidden', 'unauthorized', 'bad_request', 'name_length', 'name_control', 'needs_upgrade', 'unsupported'];

/**
 * @template T
 * @param {object} parts
 * @param {string} parts.id
 * @param {Child[]} parts.title
 * @param {boolean} [parts.isWide]
 * @param {() => Promise<T>} parts.load
 * @param {(data: T) => boolean} [parts.isEmpty]
 * @param {(data: T, controls: Controls) => Child[]} parts.render
 * @returns {Panel}
 */
export function panel({ id, title, isWide = false, load, isEmpty = () => false, render }) {
  const [notice, body] = [element('div'), element('div.body')];
  const node = element(isWide ? 'section.panel.wide' : 'section.panel', { id, 'aria-labelledby': `${id}-title`, 'aria-busy': 'true' },
    element('h2', { id: `${id}-title` }, ...title), notice, body);
  /** @type {{ data: T } | null} */
  let last = null;
  /** @type {State} */
  let state = 'loading';
  let onChange = () => {};

  const hasContent = () => last !== null && !isEmpty(last.data);
  const redraw = () => update(body, last ? render(last.data, { refresh: reading.refresh, redraw }) : []);

  /** @param {State} newState @param {Child} message */
  function show(newState, message) {
    state = newState;
    node.ariaBusy = 'false';
    update(notice, [message]);
    body.classList.toggle('stale', state === 'failed');
    redraw();
    onChange();
  }

  const reading = poll(load, (data) => {
    last = { data };
    show(isEmpty(data) ? 'empty' : 'found', null);
  }, (/** @type {Problem} */ { code, message }) => {
    const isRefusal = REFUSALS.includes(code);
    // "None" is a claim about the present, which can no longer be made.
    if (isRefusal || !hasContent()) last = null;
    const lead = code === 'forbidden' ? 'Your token may not read this.' : last ? 'Out of date.' : 'This cannot be read.';
    show(isRefusal ? 'refused' : 'failed', warning(element('strong', {}, lead), ' ', ...withCode(sentence(message))));
  });

  update(notice, [element('p.note', {}, 'Loading…')]);
  return { node, tick: reading.tick, state: () => state, hasContent, watch: (listener) => { onChange = listener; } };
}
