// A picture whose points can be picked by pointer or by key, with a caption for the one that is picked.

import { element } from './dom.js';

/** @import { Child } from './dom.js' */

/**
 * It is a slider to a screen reader, which then reads each point's description.
 * @param {object} parts
 * @param {string} parts.label
 * @param {number} parts.count how many points there are, at least one
 * @param {number} parts.picked the point's index, or -1
 * @param {Child[]} parts.caption of the picked point, or a hint
 * @param {(index: number) => void} parts.pick
 * @param {(event: PointerEvent, box: DOMRect) => number} parts.pointAt an index, or -1
 * @param {Element} picture
 */
export function explorer({ label, count, picked, caption, pick, pointAt }, picture) {
  const leap = Math.ceil(count / 10);
  /** @type {Record<string, number>} */
  const targets = {
    ArrowLeft: picked < 0 ? count - 1 : picked - 1, ArrowDown: picked - 1, ArrowRight: picked + 1, ArrowUp: picked + 1,
    PageDown: picked - leap, PageUp: picked + leap, Home: 0, End: count - 1,
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (!(event.key in targets) || event.altKey || event.metaKey) return;
    event.preventDefault();
    pick(Math.min(Math.max(targets[event.key], 0), count - 1));
  };
  const point = (/** @type {PointerEvent} */ event) => {
    const index = pointAt(event, /** @type {Element} */ (event.currentTarget).getBoundingClientRect());
    if (index >= 0 && index !== picked) pick(index);
  };
  const described = element(picked < 0 ? 'p.caption.note' : 'p.caption', {}, ...caption);
  return element('div', {}, element('div.explorer', {
    role: 'slider', tabindex: 0, 'aria-label': label, 'aria-valuemin': 0, 'aria-valuemax': count - 1,
    'aria-valuenow': Math.max(picked, 0), 'aria-valuetext': described.textContent ?? '',
    onkeydown, onpointerdown: point, onpointermove: point,
  }, picture), described);
}
