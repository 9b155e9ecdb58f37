// A measure's own folders and processes.
import { World } from "../tests/support/alder.mjs";

/** Gives the measure's result, once all that it started has ended. */
export async function inNewWorld(/** @type {(world: World) => Promise<unknown>} */ measure) {
  const world = new World();
  try {
    return await measure(world);
  } finally {
    await world.close();
  }
}
