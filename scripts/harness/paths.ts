import { join, resolve } from "node:path";

export const ROOT: string = resolve(import.meta.dirname, "../..");
export const TARGET: string = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target");
export const PACKAGE: string = join(ROOT, "dist/clawherd");
/** Inside the project whatever Cargo's target dir is, so that its imports of `openclaw` resolve outside a Gateway. */
export const TEST_PACKAGE: string = join(ROOT, "target/test-package");

export function built(profile: "debug" | "release", file: string): string {
  return join(TARGET, profile, file);
}
