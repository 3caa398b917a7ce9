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

function words(text: string): string[] {
  return text.trim().split(/\s+/);
}
