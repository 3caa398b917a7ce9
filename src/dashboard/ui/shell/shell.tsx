import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { Confirmations } from "../kit/dialog.tsx";
import { Button, Card, Empty, href, messageOf, Notice, type Page, PageHeader, useAddress } from "../kit/index.ts";
import { Toasts } from "../kit/toast.tsx";
import { Connection } from "./connection.tsx";
import { Navigation } from "./navigation.tsx";
import { PAGES } from "./pages.ts";
import { SignOut } from "./sign-in.tsx";

function NotFound() {
  return (
    <>
      <PageHeader title="No such page" />
      <Card flush>
        <Empty
          icon="search"
          title="Nothing is at this address"
          action={
            <a class="button" href={href([])}>
              Go to the overview
            </a>
          }
        />
      </Card>
    </>
  );
}

/** A page that throws takes only itself down. */
function Content({ page }: { page: Page }) {
  const { parts, query } = useAddress();
  const [error, reset] = useErrorBoundary(reportError);
  if (!error) return <page.view parts={parts.slice(1)} query={query} />;
  return (
    <Notice tone="bad" title="This page could not be drawn" action={<Button onClick={reset}>Try again</Button>}>
      {`${messageOf(error)}. If Kerux was updated meanwhile, reload the page.`}
    </Notice>
  );
}

export function Shell() {
  const { parts, query } = useAddress();
  const page = PAGES.find(({ path }) => path === (parts[0] ?? ""));
  const main = useRef<HTMLElement>(null);
  const place = parts.join("/");
  const shown = useRef(place);
  // As after a real navigation, the keyboard and the eye start from the top.
  useLayoutEffect(() => {
    if (shown.current === place) return;
    shown.current = place;
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);
  return (
    <div class="shell">
      <a class="button skip" href="#content">
        Skip to content
      </a>
      <Navigation pages={PAGES} current={page}>
        <SignOut />
      </Navigation>
      <main id="content" ref={main} class="content stack" tabIndex={-1}>
        <Connection />
        {page ? <Content key={`${page.path} ${query.profile}`} page={page} /> : <NotFound />}
      </main>
      <Confirmations />
      <Toasts />
    </div>
  );
}
