import type { Topic } from "./topic.ts";

function otherModel(under: string, work: string): Topic["keys"] {
  return {
    [`${under}provider`]: `The provider for ${work}`,
    [`${under}model`]: `The model for ${work}`,
    [`${under}base_url`]: "Its address",
    [`${under}api_key`]: "Its key",
  };
}

function sideModel(task: string, work: string): Topic["keys"] {
  return {
    ...otherModel(`${task}.`, work),
    [`${task}.extra_body`]: "Added to each request",
    [`${task}.timeout`]: "Seconds for each request",
  };
}

export const AGENT_TOPICS: Topic[] = [
  {
    title: "The model",
    page: "models.md",
    under: "",
    keys: {
      "model.default": "The model's id. `model: ID` is short for this",
      "model.provider": "A built-in provider, a named endpoint, `custom`, or `echo` for a dry run",
      "model.base_url": "The provider's address",
      "model.api_key": "The provider's key",
      "model.api_mode": "`chat_completions`, `anthropic_messages` or `codex_responses`",
      "model.max_tokens": "The most tokens in one reply",
      "model.context_length": "The context window. For `provider: ollama` it also sets `options.num_ctx`",
      "model.ollama_num_ctx": "Ollama's `options.num_ctx`",
      provider_routing: "Sent to OpenRouter as `provider`",
      custom_providers: "Named endpoints as a list. Each has a `name`, and the keys of `providers.NAME`",
      fallback_providers: "What to try when the model fails: a list of entries with `provider` and `model`",
      fallback_model: "One more such entry, tried after those",
      "prompt_caching.cache_ttl": "How long a provider is asked to cache the prompt",
    },
  },
  {
    title: "Named endpoints",
    page: "models.md",
    under: "providers.NAME.",
    keys: {
      name: "A further name that selects it",
      provider: "In a fallback, the provider to call",
      model: "The model to use when none is named",
      base_url: "Its address",
      api_key: "Its key",
      key_env: "The variable that holds its key",
      api_mode: "Its protocol, as in `model.api_mode`. Otherwise the address decides",
      context_length: "The context window",
      max_output_tokens: "The most tokens in one reply",
      extra_body: "Added to each request",
      request_timeout_seconds: "The limit for a whole call",
      stale_timeout_seconds: "The limit for a stream that has stalled",
      models: "The ids that it serves. As a mapping, each may have its own `context_length`",
    },
  },
  {
    title: "Side models",
    page: "models.md",
    under: "auxiliary.",
    keys: {
      ...sideModel("compression", "summaries"),
      ...sideModel("vision", "questions about images"),
      "vision.download_timeout": "Seconds to download an image",
      ...sideModel("title_generation", "sessions' titles"),
      ...sideModel("approval", "the review under `approvals.mode: smart`"),
    },
  },
  {
    title: "Turns",
    page: "chat.md",
    under: "",
    keys: {
      "agent.max_turns": "Model replies in one turn",
      "agent.api_max_retries": "Failures of the model before a fallback is tried",
      "agent.system_prompt": "Added to the system prompt",
      "agent.reasoning_effort": "How hard the model is asked to think",
      "agent.clarify_timeout": "Seconds to answer a question of the `clarify` tool",
      ...otherModel("delegation.", "delegated tasks"),
      "delegation.max_concurrent_children": "Children of one call that run at once",
      "delegation.max_iterations": "Model replies in a child's turn",
      "delegation.max_spawn_depth": "Above 1, an `orchestrator` child may delegate",
    },
  },
  {
    title: "Skills",
    page: "skills.md",
    under: "skills.",
    keys: {
      external_dirs: "More folders to search",
      disabled: "Skills that are off, by name",
      platform_disabled: "The same, as a list for each platform",
      config: "Values for skills' `metadata.hermes.config`",
      template_vars: "Fill in the variables in a skill's text",
      inline_shell: "Run a skill's inline commands",
      inline_shell_timeout: "Seconds for each of those",
      write_approval: "Ask before each change by `skill_manage`",
      guard_agent_created: "Refuse text from `skill_manage` that looks like a prompt injection",
      creation_nudge_interval: "Rounds of tool calls until the agent is reminded to save a skill; 0 is never",
    },
  },
  {
    title: "Memory",
    page: "memory.md",
    under: "",
    keys: {
      "memory.memory_enabled": "Load and write `MEMORY.md`",
      "memory.user_profile_enabled": "Load and write `USER.md`",
      "memory.memory_char_limit": "The most characters in `MEMORY.md`",
      "memory.user_char_limit": "The most characters in `USER.md`",
      "memory.write_approval": "Ask before each write",
      "memory.nudge_interval": "Messages in a chat until the agent is reminded to save; 0 is never",
      context_file_max_chars: "The cap for each context file. Otherwise the model's context window decides",
    },
  },
  {
    title: "Sessions",
    page: "sessions.md",
    under: "",
    keys: {
      timezone: "An IANA name, for schedules and resets. Otherwise the machine's zone",
      "session_reset.mode": "When a chat's next message begins a new session",
      "session_reset.idle_minutes": "The silence after which it does",
      "session_reset.at_hour": "The hour of the daily reset",
      "session_reset.notify": "Tell the chat of a reset",
      "session_reset.notify_exclude_platforms": "Where it is not told",
      group_sessions_per_user: "Each member of a group has a session of their own",
      thread_sessions_per_user: "The same inside threads",
    },
  },
  {
    title: "Compression",
    page: "compression.md",
    under: "compression.",
    keys: {
      enabled: "Summarise a long history unasked",
      threshold: "The limit, as a share of the context window, of at most 1",
      threshold_tokens: "A lower limit, in tokens",
      target_ratio: "The share of the limit that the latest messages may keep",
      protect_last_n: "So many messages are kept beyond that share",
    },
  },
];
