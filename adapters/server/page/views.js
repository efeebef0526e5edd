// Which panels each place has.

import { hasToken } from './api.js';
import { counterList, counterPanel } from './counter.js';
import { deviceList, devicePanel } from './device.js';
import { holdList, holdPanel } from './hold.js';
import { idPanel } from './id.js';
import { stockList, stockPanel } from './stock.js';
import { workersPanel } from './workers.js';

/** @import { Panel } from './panel.js' */

/**
 * @typedef {object} View
 * @property {Panel[]} panels
 * @property {() => string} arrange hides the panels with nothing to say, and gives a word on the outcome
 */

/** Almost any short word is an id in some form, but no id that is in use is this short. */
const SHORTEST_LIKELY_ID = 10;

/** @type {Map<string, (name: string) => Panel>} */
const SINGLE_PANELS = new Map([
  ['hold', holdPanel], ['stock', stockPanel], ['counter', counterPanel], ['device', devicePanel],
  ['devices', (only) => deviceList({ only })],
]);

/** @param {Panel} panel @param {boolean} isShown */
const showIf = (panel, isShown) => panel.node.toggleAttribute('hidden', !isShown);

/** @param {Panel} panel */
const hasSomethingToSay = (panel) => !['loading', 'empty'].includes(panel.state());

/** @param {string} kind @param {string} name @returns {View} */
export function viewOf(kind, name) {
  const single = SINGLE_PANELS.get(kind);
  if (single && name) return { panels: [single(name)], arrange: () => '' };
  return kind === 'search' && name.trim() ? search(name.trim()) : overview();
}

/** @returns {View} */
function overview() {
  const devices = deviceList({});
  return {
    panels: [stockList(), devices, holdList(), counterList(), workersPanel()],
    arrange() {
      showIf(devices, hasSomethingToSay(devices));
      return '';
    },
  };
}

/** Whatever has exactly this name is shown in full, above the lists of names that contain it. @param {string} text @returns {View} */
function search(text) {
  const exact = [holdPanel, stockPanel, counterPanel, devicePanel].map((make) => make(text));
  const lists = [holdList(text), stockList(text), counterList(text), deviceList({ search: text })];
  const [id, named] = [idPanel(text), [...exact, ...lists]];
  const any = (/** @type {Panel[]} */ panels, /** @type {string} */ state) => panels.some((it) => it.state() === state);
  return {
    panels: [...exact, id, ...lists],
    arrange() {
      // A lookup is refused for a text that is no name. If the whole kind is out of reach, its list says so.
      exact.forEach((it) => showIf(it, it.hasContent()));
      lists.forEach((it) => showIf(it, hasSomethingToSay(it)));
      const [isLoading, hasName] = [any([id, ...named], 'loading'), any(named, 'found')];
      const isLikelyId = text.length >= SHORTEST_LIKELY_ID && hasSomethingToSay(id);
      showIf(id, isLikelyId || (!isLoading && !hasName));
      if (isLoading) return 'Searching…';
      if (any([id, ...named], 'failed')) return 'The search is incomplete, since not everything can be read now.';
      if (hasName || (isLikelyId && id.state() === 'found')) return 'Found:';
      return `No counter, stock, hold or device ${hasToken() ? 'that your token may see ' : ''}has that in its name.`;
    },
  };
}
