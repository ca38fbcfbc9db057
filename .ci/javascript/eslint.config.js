// Run from the root of the checkout, to which these paths are relative.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["firmware/**"], languageOptions: { globals: globals.node } },
  {
    files: ["crates/**", "xtask/**"],
    languageOptions: { globals: globals.browser, sourceType: "script" },
  },
];
