import type { ComponentChildren, TargetedSubmitEvent } from "preact";
import { useEffect } from "preact/hooks";
import { Mark } from "../kit/icon.tsx";
import { Button, Card, Code, Disclosure, Field, Notice, useAction } from "../kit/index.ts";
import { me } from "../lib/api.ts";
import { begin, refusal, signIn, signOut, tokenIn } from "./session.ts";

function Form(props: {
  primary: boolean;
  action: string;
  proof(field: (name: string) => string): Parameters<typeof signIn>[0];
  children: ComponentChildren;
}) {
  const { run, busy } = useAction(signIn);
  function submit(event: TargetedSubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    const data = new FormData(event.currentTarget);
    run(props.proof((name) => String(data.get(name))));
  }
  return (
    <form class="stack" onSubmit={submit}>
      {props.children}
      <Button type="submit" kind={props.primary ? "primary" : undefined} busy={busy}>
        {props.action}
      </Button>
    </form>
  );
}

function PasswordForm() {
  return (
    <Form primary action="Sign in" proof={(field) => ({ username: field("username"), password: field("password") })}>
      <Field label="Username">
        {(id) => <input id={id} name="username" autocomplete="username" autocapitalize="none" required />}
      </Field>
      <Field label="Password">
        {(id) => <input id={id} name="password" type="password" autocomplete="current-password" required />}
      </Field>
    </Form>
  );
}

/** Pasting keeps the address that was asked for, and works where a tunnel has changed the link's host or port. */
function LinkForm({ isOnlyWay }: { isOnlyWay: boolean }) {
  return (
    <Form
      primary={isOnlyWay}
      action="Use this link"
      proof={(field) => ({ token: tokenIn(field("link")) ?? field("link").trim() })}
    >
      <div class="stack tight">
        <p class="muted">Run this on the machine where Kerux is, then open the link that it prints or paste it here.</p>
        <Code text="kerux dashboard --link" label="the command" />
      </div>
      <Field label="Sign-in link">
        {(id) => <input id={id} name="link" autocomplete="off" spellcheck={false} required />}
      </Field>
    </Form>
  );
}

export function SignIn() {
  const known = me.use();
  const problem = refusal.use();
  useEffect(() => {
    document.title = "Sign in · Kerux";
  }, []);
  return (
    <main class="sign-in">
      <div class="brand">
        <Mark />
        Kerux
      </div>
      <Card>
        <h1>Sign in</h1>
        {known?.hasLapsed && <Notice>Your session has ended. Sign in to go on where you were.</Notice>}
        {problem && <Notice tone="bad">{problem}</Notice>}
        {!known && (
          <Button icon="retry" onClick={begin}>
            Try again
          </Button>
        )}
        {known?.password === false && <LinkForm isOnlyWay />}
        {known?.password && (
          <>
            <PasswordForm />
            <Disclosure summary="Use a sign-in link instead">
              <LinkForm isOnlyWay={false} />
            </Disclosure>
          </>
        )}
      </Card>
    </main>
  );
}

export function SignOut() {
  const { run, busy } = useAction(signOut);
  const user = me.use()?.session?.user;
  return (
    <Button
      kind="quiet"
      icon="leave"
      aria-label="Sign out"
      title={user ? `Sign out ${user}` : "Sign out"}
      busy={busy}
      onClick={() => run()}
    />
  );
}
