import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { ignores: ["src/"], languageOptions: { globals: globals.node } },
  { files: ["src/**", "tests/web/**"], languageOptions: { globals: globals.browser } },
];
