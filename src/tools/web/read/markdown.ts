/** An image that is written into a page as a data URL would fill the result with base64. */
export function withoutEmbeddedFiles(markdown: string): string {
  return markdown.replace(/\]\(data:[\w/+.-]+;base64,[\w+/=]+/g, "](embedded-file-left-out");
}
