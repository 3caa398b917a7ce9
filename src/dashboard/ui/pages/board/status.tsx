import { Badge, capital, type Tone } from "../../kit/index.ts";

const TONES: Record<string, Tone> = { running: "busy", blocked: "bad", review: "warn", done: "good" };

export function Status({ status }: { status: string }) {
  return <Badge tone={TONES[status] ?? "plain"}>{capital(status)}</Badge>;
}
