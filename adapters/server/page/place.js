// Where the reader is. It is kept in the address's fragment, so that it can be linked to.

/** @typedef {'search' | 'counter' | 'stock' | 'hold' | 'device' | 'devices'} Kind */

/** @param {Kind} kind @param {string} name */
export const addressOf = (kind, name) => `#${new URLSearchParams({ [kind]: name })}`;

/** The layout that the reader has chosen for an id, or an empty text. */
export const currentLayout = () => new URLSearchParams(location.hash.slice(1)).get('layout') ?? '';

/** @param {string} layout */
export function setLayout(layout) {
  history.replaceState(null, '', `#${new URLSearchParams([currentPlace(), ...(layout ? [['layout', layout]] : [])])}`);
}

/** @returns {[kind: string, name: string]} both are empty on the overview */
export const currentPlace = () => [...new URLSearchParams(location.hash.slice(1))][0] ?? ['', ''];
