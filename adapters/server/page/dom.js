// Builds and updates elements. Users' text only ever becomes a text node or an attribute's value.

/**
 * @typedef {Node | string | null | undefined | false} Child
 * @typedef {Record<string, string | number | undefined | ((event: any) => void)>} Attributes
 */

const SVG_TAGS = new Set(['svg', 'path', 'rect']);
const HANDLERS = /** @type {const} */ (['onclick', 'onkeydown', 'onpointerdown', 'onpointermove', 'onsubmit']);

/** @param {string} id one of index.html */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} selector a tag, then any classes: `p.note`
 * @param {Attributes} attributes a function is one of HANDLERS
 * @param {Child[]} children
 * @returns {Element}
 */
export function element(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split('.');
  const made = SVG_TAGS.has(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  if (classes.length) made.setAttribute('class', classes.join(' '));
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') Object.assign(made, { [name]: value });
    else if (value !== undefined) made.setAttribute(name, String(value));
  }
  made.append(...children.map(toNode));
  return made;
}

/** An absent child keeps its place, so that `update` still pairs those after it. @param {Child} child */
const toNode = (child) => (child instanceof Node ? child : new Text(child || ''));

/**
 * Gives `parent` these children, and touches only what differs: a refresh must not take away the
 * focus or a selection.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, children) {
  const old = [...parent.childNodes];
  children.map(toNode).forEach((wanted, at) => {
    const present = old[at];
    if (!present) {
      parent.append(wanted);
    } else if (present.nodeName !== wanted.nodeName) {
      present.replaceWith(wanted);
    } else if (present instanceof Element && wanted instanceof Element) {
      copyAttributes(wanted, present);
      update(present, [...wanted.childNodes]);
    } else if (present.nodeValue !== wanted.nodeValue) {
      present.nodeValue = wanted.nodeValue;
    }
  });
  old.slice(children.length).forEach((node) => node.remove());
}

/** @param {Element} from @param {Element} to */
function copyAttributes(from, to) {
  to.getAttributeNames().filter((name) => !from.hasAttribute(name)).forEach((name) => to.removeAttribute(name));
  for (const { name, value } of from.attributes) {
    if (to.getAttribute(name) !== value) to.setAttribute(name, value);
  }
  for (const name of HANDLERS) Reflect.set(to, name, Reflect.get(from, name));
}
