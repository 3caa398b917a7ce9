import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { build } from "esbuild";
import { buildUi } from "./build-ui.js";

const { version, dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));

// Photon's client looks for its gRPC peers in node_modules at run time, and an installed Kerux has them in the bundle.
const bundledPeers = {
  name: "bundled-peers",
  setup({ onLoad }) {
    onLoad({ filter: /advanced-imessage.dist.chunk-\w+\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8").replace("  assertPeersResolvable();\n", ""),
    }));
  },
};

// Zod's namespace holds its messages in fifty languages, which are half of its size and would be read at every start.
const englishOnly = {
  name: "english-only",
  setup({ onLoad }) {
    onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({ contents: 'export { default as en } from "./en.js";' }));
  },
};

// What is started or loaded by its file name: NAME.worker.ts, in any folder, becomes dist/NAME.worker.js.
const workers = readdirSync("src", { recursive: true })
  .filter((path) => path.endsWith(".worker.ts"))
  .map((path) => [basename(path, ".ts"), join("src", path)]);

const ui = await buildUi();

const { metafile } = await build({
  entryPoints: {
    main: "src/cli/main.ts",
    ...Object.fromEntries(workers),
  },
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  mainFields: ["module", "main"],
  // But for the SQLite addon and the optional browser driver, everything is bundled, for start-up time.
  external: Object.keys({ ...dependencies, ...peerDependencies }),
  // Names stay readable in stack traces.
  minifySyntax: true,
  minifyWhitespace: true,
  lineLimit: 200,
  define: { KERUX_VERSION: JSON.stringify(version) },
  // What the bundled CommonJS packages expect to find.
  banner: {
    js: `import { createRequire as __createRequire } from "node:module";
const require = __createRequire(import.meta.url), __filename = import.meta.filename;`,
  },
  plugins: [bundledPeers, englishOnly],
  metafile: true,
  logLevel: "warning",
});

/** Every file that some output holds a part of. */
export const bundled = [metafile, ui].flatMap(({ outputs }) =>
  Object.values(outputs).flatMap(({ inputs }) => Object.keys(inputs)),
);

// A gateway that is running from this folder loads chunks on first use, so old ones stay for a month.
const built = new Set(["dist/ui", ...Object.keys(metafile.outputs)].map((path) => resolve(path)));
for (const name of readdirSync("dist")) {
  const path = resolve("dist", name);
  if (!built.has(path) && Date.now() - statSync(path).mtimeMs > 30 * 86_400_000) rmSync(path);
}
