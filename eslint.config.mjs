import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

export default defineConfig([
  // Virtual environments and the built manual hold other people's scripts.
  globalIgnores(["*", "!src/"]),
  {
    files: ["src/**/*.js"],
    extends: [js.configs.recommended],
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-nested-ternary": "error", "no-unused-expressions": "error", "prefer-const": "error" },
  },
  // The report holds its script inline, as a classic script.
  { files: ["src/hsimap/report/templates/*.js"], languageOptions: { sourceType: "script" } },
]);
