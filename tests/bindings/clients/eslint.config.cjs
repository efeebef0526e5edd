// `cargo xtask test-all` installs these two under target/, and points NODE_PATH there.
const js = require('@eslint/js');
const typescript = require('typescript-eslint');

module.exports = [{ ignores: ['**/*.cjs'] }, js.configs.recommended, ...typescript.configs.strict];
