// Type-checks each dashboard, and each panel's options, against Grafana's own schema. The SDK checks nothing.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";

const PLUGINS = { timeseries: "TimeSeries", stat: "Stat", table: "Table", text: "Text", "state-timeline": "StateTimeline" };
const types = (kind) =>
  `import("@grafana/schema/dist/esm/raw/composable/${kind.replace("-", "")}/panelcfg/x/${PLUGINS[kind]}PanelCfg_types.gen")`;

const lines = [
  `import type { Dashboard } from "@grafana/schema";`,
  "// JSON holds an enum's value, not its member.",
  "type Json<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;",
];
const expect = (value, type) => lines.push(`(${JSON.stringify(value)}) satisfies Json<${type}>;`);

for (const file of readdirSync("dashboards")) {
  const dashboard = JSON.parse(readFileSync(`dashboards/${file}`, "utf8"));
  for (const { type, options, fieldConfig } of dashboard.panels.filter((panel) => panel.type !== "row")) {
    expect(options, `Partial<${types(type)}.Options>`);
    if (fieldConfig?.defaults.custom) expect(fieldConfig.defaults.custom, `Partial<${types(type)}.FieldConfig>`);
  }
  // The schema leaves out the keys that a data source adds to an annotation.
  const list = dashboard.annotations?.list?.map(({ expr, titleFormat, textFormat, ...general }) => general);
  expect({ ...dashboard, annotations: { list } }, "Dashboard");
}

const source = "node_modules/dashboards.ts";
writeFileSync(source, lines.join("\n"));
const flags = "--noEmit --strict --skipLibCheck --module preserve --pretty false".split(" ");
process.exit(spawnSync("node_modules/.bin/tsc", [...flags, source], { stdio: "inherit" }).status ?? 1);
