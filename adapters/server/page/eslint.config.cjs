// `cargo xtask test-all` installs these two under target/, and points NODE_PATH there.
const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  js.configs.recommended,
  { files: ['**/*.js'], languageOptions: { globals: globals.browser } },
];
