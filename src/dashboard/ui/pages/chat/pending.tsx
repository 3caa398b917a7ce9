import { Fragment } from "preact";
import type { ChatState, OpenQuestion, OpenTurn } from "../../../api/sessions.types.ts";
import { ActionText, Button, href, Notice, Time, useAction } from "../../kit/index.ts";
import { Asked } from "./messages.tsx";

const APPROVALS: Record<string, string> = {
  once: "Allow once",
  session: "Allow for this session",
  always: "Always allow",
  deny: "Deny",
};

interface PendingProps {
  state: ChatState;
  isWriting: boolean;
  /** Without it, questions are only mentioned. */
  onAnswer?: (question: OpenQuestion, choice: number) => Promise<void>;
}

/** What stands under the transcript while turns are open. */
export function Pending({ state: { turns, questions, activity, warnings }, isWriting, onAnswer }: PendingProps) {
  const [question] = onAnswer ? questions : [];
  const [head, ...queued] = turns;
  const doing = activity.length > 0 ? activity.map((call) => `Running ${call}`) : [head && statusOf(head)];
  return (
    <>
      {head?.asked && <Asked text={head.asked} />}
      {warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      {question && onAnswer && <QuestionView key={question.id} {...{ question, onAnswer }} />}
      {head &&
        !question &&
        !isWriting &&
        doing.map((line, at) => (
          <p key={at} class="message working">
            <span class="spinner" />
            <span class="clip two grow">{line}</span>
            {!head.isOwn && <a href={href(["inbox", head.id])}>Details</a>}
          </p>
        ))}
      {queued.map(({ id, asked }) => (
        <Fragment key={id}>{asked && <Asked text={asked} />}</Fragment>
      ))}
    </>
  );
}

function statusOf({ state, reason, isOwn }: OpenTurn): string {
  if (state === "waiting") return `Waiting: ${reason}`;
  return isOwn ? "Working" : `A message from elsewhere is ${state}`;
}

function QuestionView({ question, onAnswer }: Required<Pick<PendingProps, "onAnswer">> & { question: OpenQuestion }) {
  const { kind, text, action, choices, expiresAt } = question;
  const isApproval = kind === "approval";
  const answer = useAction((choice: number) => onAnswer(question, choice));
  return (
    <section class={`question stack tight ${isApproval ? "warn" : "busy"}`} aria-label="Question">
      <strong class="lines">{isApproval ? `This needs your approval: ${text}` : text}</strong>
      {action && <ActionText text={action} />}
      <div class="row">
        {choices.map((choice, at) => (
          <Button
            key={choice}
            kind={isApproval && choice === "once" ? "primary" : undefined}
            disabled={answer.busy}
            onClick={() => answer.run(at)}
          >
            {isApproval ? APPROVALS[choice] : choice}
          </Button>
        ))}
      </div>
      <p class="muted small">
        {isApproval ? "Without an answer it is denied " : "You can also type an answer. The question lapses "}
        <Time at={expiresAt} />.
      </p>
    </section>
  );
}
