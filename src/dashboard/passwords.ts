import { randomBytes, type ScryptOptions, scrypt, timingSafeEqual } from "node:crypto";
import { promisify } from "node:util";
import { isSameSecret } from "../base/same-secret.ts";
import type { Access } from "../home/dashboard-access.ts";

const derive = promisify<string, Buffer, number, ScryptOptions, Buffer>(scrypt);

/** The password is checked for a wrong name too, so that the time taken does not give the name away. */
export async function isLogin(login: NonNullable<Access["login"]>, username: string, given: string): Promise<boolean> {
  const { password } = login;
  const isRight =
    typeof password === "string"
      ? isSameSecret(password, given)
      : timingSafeEqual(password.key, await derive(given, password.salt, password.key.length, password.cost));
  return isSameSecret(login.username, username) && isRight;
}

/** In Hermes's format. */
export async function hashPassword(password: string): Promise<string> {
  const [cost, salt] = [{ N: 16_384, r: 8, p: 1 }, randomBytes(16)];
  const key = await derive(password, salt, 32, cost);
  return ["scrypt", cost.N, cost.r, cost.p, salt.toString("base64"), key.toString("base64")].join("$");
}
