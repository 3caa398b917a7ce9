import type { ApiMode } from "../home/schema.ts";

export interface Provider {
  id: string;
  aliases?: string[];
  url?: string;
  /** Tried left to right. */
  keys: string[];
  urlVariable?: string;
  /** Chat completions when absent. */
  wire?: ApiMode;
  keyOptional?: true;
  /** Its model ids are `vendor/model`, so no prefix is taken off. */
  aggregator?: true;
  /** The model that a new home starts with. */
  starterModel?: string;
}

/** The usual variable names, `X_API_KEY` and `X_BASE_URL`. */
function variables(prefix: string, ...moreKeys: string[]): Pick<Provider, "keys" | "urlVariable"> {
  return { keys: [`${prefix}_API_KEY`, ...moreKeys], urlVariable: `${prefix}_BASE_URL` };
}

/** In the order that `provider: auto` looks for a key. */
export const PROVIDERS: readonly Provider[] = [
  {
    id: "openrouter",
    aliases: ["or"],
    url: "https://openrouter.ai/api/v1",
    ...variables("OPENROUTER", "OPENAI_API_KEY"),
    aggregator: true,
    starterModel: "anthropic/claude-sonnet-4.6",
  },
  {
    id: "openai-api",
    url: "https://api.openai.com/v1",
    ...variables("OPENAI"),
    wire: "codex_responses",
    starterModel: "gpt-5.4",
  },
  {
    id: "gemini",
    aliases: ["google", "google-gemini", "google-ai-studio"],
    url: "https://generativelanguage.googleapis.com/v1beta",
    keys: ["GOOGLE_API_KEY", "GEMINI_API_KEY"],
    urlVariable: "GEMINI_BASE_URL",
    starterModel: "gemini-3.5-flash",
  },
  {
    id: "zai",
    aliases: ["glm", "z-ai", "z.ai", "zhipu"],
    url: "https://api.z.ai/api/paas/v4",
    ...variables("GLM", "ZAI_API_KEY", "Z_AI_API_KEY"),
    starterModel: "glm-5.1",
  },
  {
    id: "kimi-coding",
    aliases: ["kimi", "moonshot", "kimi-for-coding"],
    url: "https://api.moonshot.ai/v1",
    ...variables("KIMI", "KIMI_CODING_API_KEY"),
    starterModel: "kimi-k2.6",
  },
  {
    id: "kimi-coding-cn",
    aliases: ["kimi-cn", "moonshot-cn"],
    url: "https://api.moonshot.cn/v1",
    keys: ["KIMI_CN_API_KEY"],
    starterModel: "kimi-k2.6",
  },
  { id: "stepfun", aliases: ["step"], url: "https://api.stepfun.ai/step_plan/v1", ...variables("STEPFUN") },
  { id: "arcee", url: "https://api.arcee.ai/api/v1", keys: ["ARCEEAI_API_KEY"], urlVariable: "ARCEE_BASE_URL" },
  { id: "gmi", url: "https://api.gmi-serving.com/v1", ...variables("GMI"), aggregator: true },
  {
    id: "minimax",
    url: "https://api.minimax.io/anthropic",
    ...variables("MINIMAX"),
    wire: "anthropic_messages",
    starterModel: "MiniMax-M2.7",
  },
  {
    id: "anthropic",
    aliases: ["claude", "claude-code", "claude-oauth"],
    url: "https://api.anthropic.com",
    ...variables("ANTHROPIC", "ANTHROPIC_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    wire: "anthropic_messages",
    starterModel: "claude-sonnet-4-6",
  },
  {
    id: "alibaba",
    aliases: ["dashscope", "alibaba-cloud", "qwen-dashscope"],
    url: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
    ...variables("DASHSCOPE"),
    starterModel: "qwen3.6-plus",
  },
  {
    id: "alibaba-coding-plan",
    aliases: ["alibaba-coding", "alibaba_coding", "dashscope-coding"],
    url: "https://coding-intl.dashscope.aliyuncs.com/v1",
    ...variables("ALIBABA_CODING_PLAN", "DASHSCOPE_API_KEY"),
  },
  {
    id: "minimax-cn",
    aliases: ["minimax-china"],
    url: "https://api.minimaxi.com/anthropic",
    ...variables("MINIMAX_CN"),
    wire: "anthropic_messages",
    starterModel: "MiniMax-M2.7",
  },
  {
    id: "deepseek",
    aliases: ["deepseek-chat"],
    url: "https://api.deepseek.com/v1",
    ...variables("DEEPSEEK"),
    starterModel: "deepseek-v4-flash",
  },
  {
    id: "xai",
    aliases: ["grok", "x-ai", "x.ai"],
    url: "https://api.x.ai/v1",
    ...variables("XAI"),
    wire: "codex_responses",
  },
  {
    id: "nvidia",
    aliases: ["nvidia-nim"],
    url: "https://integrate.api.nvidia.com/v1",
    ...variables("NVIDIA"),
    aggregator: true,
  },
  {
    id: "huggingface",
    aliases: ["hf"],
    url: "https://router.huggingface.co/v1",
    keys: ["HF_TOKEN"],
    urlVariable: "HF_BASE_URL",
    aggregator: true,
  },
  { id: "xiaomi", aliases: ["mimo"], url: "https://api.xiaomimimo.com/v1", ...variables("XIAOMI") },
  { id: "novita", url: "https://api.novita.ai/openai/v1", ...variables("NOVITA"), aggregator: true },
  {
    id: "kilocode",
    aliases: ["kilo"],
    url: "https://api.kilo.ai/api/gateway",
    ...variables("KILOCODE"),
    aggregator: true,
  },
  {
    id: "tencent-tokenhub",
    aliases: ["tencent"],
    url: "https://tokenhub.tencentmaas.com/v1",
    ...variables("TOKENHUB"),
  },
  { id: "opencode-zen", aliases: ["opencode", "zen"], url: "https://opencode.ai/zen/v1", ...variables("OPENCODE_ZEN") },
  { id: "opencode-go", aliases: ["go"], url: "https://opencode.ai/zen/go/v1", ...variables("OPENCODE_GO") },
  { id: "azure-foundry", aliases: ["azure"], ...variables("AZURE_FOUNDRY") },
  { id: "ollama-cloud", url: "https://ollama.com/v1", ...variables("OLLAMA") },
  {
    id: "lmstudio",
    aliases: ["lm-studio", "lm_studio"],
    url: "http://127.0.0.1:1234/v1",
    ...variables("LM"),
    keyOptional: true,
    aggregator: true,
  },
  {
    id: "custom",
    aliases: ["ollama", "local", "vllm", "llamacpp", "llama.cpp", "llama-cpp"],
    keys: [],
    urlVariable: "CUSTOM_BASE_URL",
    keyOptional: true,
    aggregator: true,
  },
];

/** They need a login or a vendor's SDK instead of a key. */
export const LOGIN_PROVIDERS: readonly string[] = [
  ...["nous", "openai-codex", "codex", "xai-oauth", "qwen-oauth", "qwen", "minimax-oauth"],
  ...["copilot", "github", "copilot-acp", "bedrock", "aws", "vertex"],
];

export function findProvider(name: string): Provider | undefined {
  return PROVIDERS.find(({ id, aliases }) => id === name || aliases?.includes(name));
}
