import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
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

const GATEWAY = "src/cli/commands/gateway.ts";
/** These need too little of the gateway's code to gain by loading it whole. */
const LIGHT = /commands\/(completion|logs|status)\.ts$/;

// esbuild makes a chunk for each set of importers, and linking so many small files would take a sixth of a gateway's start.
// When whatever is loaded on first use also imports the gateway, its code has one set of importers and stays together.
const wholeGateway = {
  name: "whole-gateway",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^\..*\.ts$/ }, ({ kind, path, resolveDir }) =>
      kind === "dynamic-import" && !LIGHT.test(path)
        ? { namespace: "lazy", path: relative(".", join(resolveDir, path)) }
        : undefined,
    );
    onLoad({ filter: /./, namespace: "lazy" }, ({ path }) => ({
      contents: `import "./${GATEWAY}"; export * from "./${path}";`,
      resolveDir: ".",
    }));
  },
};

// What is started or loaded by its file name: NAME.worker.ts, in any folder, becomes dist/NAME.worker.js.
const workers = readdirSync("src", { recursive: true })
  .filter((path) => path.endsWith(".worker.ts"))
  .map((path) => [basename(path, ".ts"), join("src", path)]);

async function bundle(entryPoints, ...plugins) {
  const { metafile } = await build({
    entryPoints,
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
    plugins: [bundledPeers, englishOnly, ...plugins],
    metafile: true,
    logLevel: "warning",
  });
  return metafile;
}

const ui = await buildUi();
// Workers are bundled apart, so that none loads the gateway.
const programs = [await bundle({ main: "src/cli/main.ts" }, wholeGateway), await bundle(Object.fromEntries(workers))];

/** Every file that some output holds a part of. */
export const bundled = [...programs, ui].flatMap(({ outputs }) =>
  Object.values(outputs).flatMap(({ inputs }) => Object.keys(inputs)),
);

// A gateway that is running from this folder loads chunks on first use, so old ones stay for a month.
const written = programs.flatMap(({ outputs }) => Object.keys(outputs));
const built = new Set(["dist/ui", ...written].map((path) => resolve(path)));
for (const name of readdirSync("dist")) {
  const path = resolve("dist", name);
  if (!built.has(path) && Date.now() - statSync(path).mtimeMs > 30 * 86_400_000) rmSync(path);
}
