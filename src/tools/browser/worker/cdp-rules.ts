/**
 * The methods that stay inside a page, by domain. Any other is refused: some read local files, load a URL past the
 * guard or reach other people's tabs, and each Chromium brings new ones.
 */
const ALLOWED: Record<string, RegExp> = {
  Accessibility: /./,
  Animation: /./,
  Browser: /^getVersion$/,
  CSS: /./,
  DOM: /^(enable|disable|focus|get(?!FileInfo).*|(query|describe|resolve|request|remove|scroll|perform|discard).*|set(Attribute|Node|Outer).*)$/,
  DOMSnapshot: /./,
  DOMStorage: /./,
  Emulation:
    /^(set|clear)(DeviceMetrics|Geolocation|Locale|Timezone|UserAgent)Override$|^set(EmulatedMedia|TouchEmulationEnabled|CPUThrottlingRate)$/,
  IndexedDB: /./,
  Input: /^(dispatch(Key|Mouse|Touch)Event|insertText|synthesize\w+Gesture)$/,
  Network:
    /^(enable|disable|(get|getAll|set|delete|clearBrowser)Cookies?|getResponseBody|set(CacheDisabled|ExtraHTTPHeaders|UserAgentOverride)|emulateNetworkConditions)$/,
  Page: /^(enable|navigate|reload|stopLoading|captureScreenshot|captureSnapshot|printToPDF|get(FrameTree|LayoutMetrics|NavigationHistory|ResourceTree)|(add|remove)ScriptToEvaluateOnNewDocument)$/,
  Performance: /./,
  Runtime: /^(enable|disable|evaluate|callFunctionOn|awaitPromise|getProperties|getHeapUsage|releaseObject(Group)?)$/,
  Target: /^(getTargets|activateTarget|closeTarget)$/,
};

/** These reach every site's data, and not only the open page's. */
const PERSONAL = /Cookie|^DOMStorage\.|^IndexedDB\./;

/** @param isShared The tab is in the user's own profile. */
export function refusalOfMethod(method: string, isShared: boolean): string | undefined {
  const [, domain = "", name = ""] = /^([A-Z]\w*)\.(\w+)$/.exec(method) ?? [];
  if (!domain) return `"${method}" is no CDP method. Write it like Page.getLayoutMetrics.`;
  if (method === "Page.handleJavaScriptDialog") return "Answer a dialog with browser_dialog.";
  if (isShared && PERSONAL.test(method)) return `${method} is refused, because it reaches all of the user's logins.`;
  if (ALLOWED[domain]?.test(name)) return undefined;
  return `${method} is refused. Only methods that stay inside the page are allowed, of ${Object.keys(ALLOWED).join(", ")}.`;
}
