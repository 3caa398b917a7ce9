import { URL_VARIABLE } from "../../../home/ledger-place.ts";
import { serve } from "../serve.ts";
import { PostgresEngine } from "./engine.ts";

serve(new PostgresEngine(process.env[URL_VARIABLE] ?? ""));
