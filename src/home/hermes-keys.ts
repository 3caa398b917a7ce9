// Names that are valid in Hermes. They tell "not supported yet" from "misspelt".

export const HERMES_PLATFORMS: readonly string[] = words(`
  telegram discord slack whatsapp whatsapp_cloud signal mattermost matrix homeassistant email sms dingtalk api_server
  webhook msgraph_webhook feishu wecom wecom_callback weixin bluebubbles qqbot yuanbao relay photon ntfy`);

export const HERMES_TOP_LEVEL_KEYS: readonly string[] = [
  ...HERMES_PLATFORMS,
  ...words(`
    always_log_local approvals auxiliary bedrock browser checkpoints clarify code_execution command_allowlist
    compression computer_use context context_file_max_chars credential_pool_strategies cron curator dashboard
    delegation desktop display file_read_max_chars filter_silence_narration goals group_sessions_per_user honcho hooks
    hooks_auto_accept human_delay image_gen kanban known_plugin_toolsets lsp max_concurrent_sessions max_live_sessions
    mcp_discovery_timeout mcp_servers moa model_aliases model_catalog network onboarding openrouter
    paste_collapse_char_threshold paste_collapse_threshold paste_collapse_threshold_fallback personalities
    platform_hints plugins prefill_messages_file privacy prompt_caching quick_commands require_mention reset_triggers
    secrets security session_reset sessions smart_model_routing streaming stt terminal thread_sessions_per_user
    timezone tool_loop_guardrails tool_output tools toolsets tts unauthorized_dm_behavior updates vertex video_gen
    voice web worktree worktree_sync x_search`),
];

/** The keys of the sections that Hermes documents. */
export const HERMES_SECTION_KEYS: Readonly<Record<string, readonly string[]>> = {
  model: words("default model name provider base_url api_base api_key api_mode context_length max_tokens"),
  agent: words(`max_turns gateway_timeout gateway_timeout_warning gateway_notify_interval restart_drain_timeout
    api_max_retries clarify_timeout disabled_toolsets system_prompt reasoning_effort tool_use_enforcement
    image_input_mode service_tier`),
  terminal: words("backend cwd timeout env_passthrough shell_init_files auto_source_bashrc persistent_shell home_mode"),
  approvals: words("mode timeout gateway_timeout cron_mode"),
  compression: words("enabled threshold target_ratio protect_first_n protect_last_n hygiene_hard_message_limit"),
  memory: words(
    "memory_enabled user_profile_enabled memory_char_limit user_char_limit provider write_approval nudge_interval",
  ),
  skills: words("external_dirs disabled platform_disabled config template_vars inline_shell inline_shell_timeout"),
  web: words("backend search_backend extract_backend extract_char_limit"),
  browser: words("engine cloud_provider cdp_url inactivity_timeout command_timeout allow_private_urls"),
  logging: words("level max_size_mb backup_count"),
  session_reset: words("mode idle_minutes at_hour notify notify_exclude_platforms"),
  kanban: words(
    "dispatch_in_gateway dispatch_interval_seconds failure_limit max_spawn max_in_progress default_assignee",
  ),
  cron: words("wrap_response max_parallel_jobs output_retention script_timeout_seconds mirror_delivery provider"),
  dashboard: words("theme public_url basic_auth oauth"),
  platforms: HERMES_PLATFORMS,
};

function words(text: string): string[] {
  return text.trim().split(/\s+/);
}
