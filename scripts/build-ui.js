import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const SOURCE = "src/dashboard/ui";
const TARGET = "dist/ui";
const MAX_GZIPPED_SCRIPT = 150_000;
const LOCAL_FILE = /"\.\/([^"]+)"/g;

/** Builds each file that index.html names as "./NAME", under a name that changes with its content. */
export async function buildUi() {
  const page = readFileSync(join(SOURCE, "index.html"), "utf8");
  const { outputFiles, metafile } = await build({
    entryPoints: Array.from(page.matchAll(LOCAL_FILE), ([, name]) => join(SOURCE, name)),
    outdir: TARGET,
    entryNames: "[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    target: ["es2022", "chrome111", "firefox115", "safari16.4"],
    minify: true,
    loader: { ".svg": "copy" },
    metafile: true,
    write: false,
    logLevel: "warning",
  });

  const scripts = outputFiles.filter(({ path }) => path.endsWith(".js"));
  const bytes = scripts.reduce((sum, { contents }) => sum + gzipSync(contents).length, 0);
  if (bytes > MAX_GZIPPED_SCRIPT)
    throw new Error(`The dashboard has ${bytes} bytes of gzipped JavaScript. The limit is ${MAX_GZIPPED_SCRIPT}.`);

  const urlOf = (name) => {
    const source = join(SOURCE, name);
    const isIt = ([path, { entryPoint, inputs }]) => entryPoint === source || (path.endsWith(".svg") && inputs[source]);
    return `"/assets/${basename(Object.entries(metafile.outputs).find(isIt)[0])}"`;
  };
  const files = new Map(outputFiles.map(({ path, contents }) => [basename(path), contents]));
  files.set(
    "index.html",
    page.replace(LOCAL_FILE, (_, name) => urlOf(name)),
  );
  mkdirSync(TARGET, { recursive: true });
  for (const [name, contents] of files) writeFileSync(join(TARGET, name), contents);
  for (const name of readdirSync(TARGET)) if (!files.has(name)) rmSync(join(TARGET, name));
  return metafile;
}
