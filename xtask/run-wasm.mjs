// Runs a test program for wasm32-unknown-unknown. That target prints nothing, so a test that fails
// shows as a trap, with its name in the stack.
import { readFileSync } from "node:fs";

Error.stackTraceLimit = 50;
const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]));
process.exitCode = instance.exports.main(0, 0);
