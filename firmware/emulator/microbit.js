// @ts-check
// As much of a micro:bit as pdk-client uses. Its devices are always ready, so no cycle is spent
// waiting, and its serial port leads to a port on loopback, which it dials when DTR rises.

import { randomInt } from "node:crypto";
import { connect } from "node:net";

import { RAM } from "./machine.js";

/** @import { Machine } from "./machine.js" */

const UART_RECEIVED = 0x4000_2108;
const UART_RX = 0x4000_2518;
const UART_TX = 0x4000_251c;
const GPIO_SET = 0x5000_0508;
const RNG_VALUE = 0x4000_d508;

const [SYS_OPEN, SYS_WRITE, SYS_EXIT] = [0x01, 0x05, 0x18];
const MAX_CYCLES = 1e9;

/**
 * Runs a program from reset until it exits.
 * @param {Machine} machine
 * @param {number} port
 * @returns {Promise<{console: string, cycles: number, stack: number, dials: number}>} The cycles
 *   are those before its first message.
 */
export async function boot(machine, port) {
  const { core } = machine;
  /** @type {number[]} */
  const received = [];
  /** @type {number[]} */
  const sent = [];
  let [console, cycles, exited, dials, isDialling] = ["", 0, false, 0, false];

  machine.devices = {
    read(address) {
      if (address === UART_RECEIVED) machine.paused = received.length === 0;
      if (address === UART_RX) return received.shift() ?? 0;
      return address === RNG_VALUE ? randomInt(256) : 1;
    },
    write(address, value) {
      if (address === UART_TX) sent.push(value);
      if (address === GPIO_SET) isDialling = machine.paused = true;
    },
  };
  // Semihosting.
  machine.onBreak = () => {
    const [operation, parameters] = core.registers;
    cycles ||= core.cycles;
    core.registers[0] = operation === SYS_OPEN ? 1 : 0;
    if (operation === SYS_EXIT) exited = machine.paused = true;
    if (operation === SYS_WRITE) {
      const [start, length] = [4, 8].map((at) => machine.readUint32(parameters + at));
      const [memory, from] = start < RAM ? [machine.flash, start] : [machine.ram, start - RAM];
      console += memory.toString("utf8", from, from + length);
    }
  };

  /** @type {ReturnType<typeof dial> | undefined} */
  let line;
  core.reset();
  const top = core.SP;
  try {
    for (machine.run(-1, MAX_CYCLES); !exited; machine.run(-1, MAX_CYCLES)) {
      if (isDialling) {
        line?.socket.destroy();
        [line, isDialling, sent.length, received.length] = [dial(port), false, 0, 0];
        dials += 1;
        continue;
      }
      if (!line) throw new Error("the program reads before it has dialled");
      line.socket.write(Buffer.from(sent.splice(0)));
      const chunk = await line.chunks.next();
      if (chunk.done) throw new Error(`the server hung up, after ${JSON.stringify(console)}`);
      received.push(...chunk.value);
    }
  } finally {
    line?.socket.destroy();
  }
  return { console, cycles, stack: top - machine.lowestStackPointer, dials };
}

/** @param {number} port */
function dial(port) {
  const socket = connect({ host: "127.0.0.1", port, noDelay: true });
  socket.setTimeout(120_000, () => socket.destroy(new Error("the server is silent")));
  return { socket, chunks: socket[Symbol.asyncIterator]() };
}
