// @ts-check
// The cycle model behind `cargo xtask firmware`: a request on each line of JSON, and an answer.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import { Machine, RAM } from "./machine.js";
import { boot } from "./microbit.js";

/** Enough for the KEMs that fit no small device. */
const STACK_LENGTH = 128 * 1024;
const RETURN_ADDRESS = 0xfe;

/**
 * @typedef {object} Request
 * @property {string} flash A file.
 * @property {number | null} sampler Asks for a trace: see `Machine.startTrace`.
 * @property {boolean} [trace] Asks for the trace of a program that has no sampler.
 * @property {number} [call] A function to call, with a pointer to `buffers`.
 * @property {string} [buffers] In hexadecimal.
 * @property {number} [port] Without `call`: boots the program, and connects it to this port.
 */

/**
 * @param {Machine} machine
 * @param {number} address
 * @param {Buffer} buffers
 */
function call(machine, address, buffers) {
  const { core, ram } = machine;
  const top = RAM + STACK_LENGTH;
  buffers.copy(ram, STACK_LENGTH);
  Object.assign(core, { SP: top, LR: RETURN_ADDRESS | 1, PC: address & ~1 });
  core.registers[0] = top;
  // The registers that a function must give back.
  const kept = [4, 5, 6, 7, 8, 9, 10, 11];
  kept.forEach((register) => (core.registers[register] = register));
  machine.run(RETURN_ADDRESS, 2e8);
  if (core.SP !== top || kept.some((register) => core.registers[register] !== register)) {
    machine.fault("a register was not restored");
  }
  return {
    accepted: (core.registers[0] & 0xff) === 1,
    cycles: core.cycles,
    buffers: ram.toString("hex", STACK_LENGTH),
    // What the function left on its stack, which is as long as that grew.
    stack: ram.toString("hex", machine.lowestStackPointer - RAM, STACK_LENGTH),
  };
}

/** @param {Request} request */
async function answer(request) {
  const buffers = Buffer.from(request.buffers ?? "", "hex");
  const ramLength = request.call ? STACK_LENGTH + buffers.length : 16 * 1024;
  const machine = new Machine(readFileSync(request.flash), ramLength);
  if (request.sampler || request.trace) machine.startTrace(request.sampler ?? -1);
  const result = request.call
    ? call(machine, request.call, buffers)
    : await boot(machine, request.port ?? 0);
  return { ...result, highest_write: machine.highestWrite, trace: machine.trace() };
}

for await (const line of createInterface({ input: process.stdin })) {
  const result = await answer(JSON.parse(line)).catch((error) => ({ error: String(error) }));
  console.log(JSON.stringify(result));
}
