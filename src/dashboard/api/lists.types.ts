export interface Paged<T> {
  items: T[];
  offset: number;
  /** Of a full page. */
  size: number;
  total: number;
}

export interface Remark {
  level: "info" | "warning" | "error";
  message: string;
}
