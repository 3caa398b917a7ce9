import { UserError } from "../base/errors.ts";

export interface Place {
  line: number;
  column: number;
}

/** A settings file that cannot be used, with where in it the fault is. It never quotes the file. */
export class FileError extends UserError {
  constructor(
    readonly file: string,
    readonly place: Place,
    readonly problem: string,
  ) {
    super(`${file}:${place.line}:${place.column}: ${problem} (line ${place.line}, column ${place.column})`);
  }
}
