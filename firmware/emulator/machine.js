// @ts-check
// rp2040js's Cortex-M0+ core on a plain bus, which records what the core does.

import { RP2040 } from "rp2040js";

export const RAM = 0x2000_0000;
const PERIPHERALS = 0x4000_0000;

/**
 * @typedef {object} Devices
 * @property {(address: number) => number} read
 * @property {(address: number, value: number) => void} write
 *
 * @typedef {object} Trace
 * @property {number} hash Of the address of every instruction and access, in order.
 * @property {Record<number, number>} places The same for each instruction alone.
 */

/** @type {(hash: number, value: number) => number} */
const mix = (hash, value) => (Math.imul((hash << 13) | (hash >>> 19), 0x9e3779b1) + value) | 0;

export class Machine {
  core = new RP2040().core;
  /** Set by a device or a breakpoint to return from `run`. */
  paused = false;
  lowestStackPointer = Infinity;
  highestWrite = 0;
  /** @type {Devices | undefined} */
  devices;
  /** @type {() => void} */
  onBreak = () => this.fault("a breakpoint");
  logger = {
    info: () => {},
    warn: (/** @type {string} */ _, /** @type {string} */ text) => this.fault(text),
  };

  #hash = 0;
  #place = 0;
  /** @type {Int32Array | undefined} */
  #places;
  #samplerAt = -1;

  /**
   * @param {Buffer} flash
   * @param {number} ramLength
   */
  constructor(flash, ramLength) {
    this.flash = flash;
    this.ram = Buffer.alloc(ramLength);
    this.flashView = new DataView(flash.buffer, flash.byteOffset, flash.length);
    this.ramView = new DataView(this.ram.buffer, this.ram.byteOffset, ramLength);
    Object.assign(this.core, { rp2040: this });
  }

  /**
   * Records a trace. Sampling the matrix branches on its public seed, which differs with the
   * secret one. So each such seed in RAM is replaced with the same, as the sampler is entered.
   * @param {number} samplerAt
   */
  startTrace(samplerAt) {
    this.#places = new Int32Array(this.flash.length >> 1);
    this.#samplerAt = samplerAt;
  }

  /** @returns {Trace | undefined} */
  trace() {
    if (!this.#places) return undefined;
    /** @type {Record<number, number>} */
    const places = {};
    this.#places.forEach((hash, index) => hash && (places[2 * index] = hash));
    return { hash: this.#hash, places };
  }

  /**
   * Runs until the program is at `end`, or paused.
   * @param {number} end
   * @param {number} maxCycles
   */
  run(end, maxCycles) {
    const { core } = this;
    const { registers } = core;
    for (this.paused = false; !this.paused && registers[15] !== end; ) {
      const at = registers[15];
      if (at === this.#samplerAt && registers[0] >= RAM) {
        this.ram.fill(0x5a, registers[0] - RAM, registers[0] - RAM + 32);
      }
      this.#place = at >> 1;
      core.executeInstruction();
      if (registers[13] < this.lowestStackPointer) this.lowestStackPointer = registers[13];
      if (core.cycles > maxCycles) this.fault(`more than ${maxCycles} cycles`);
    }
  }

  /**
   * @param {string} what
   * @returns {never}
   */
  fault(what) {
    throw new Error(`${what}, at 0x${(2 * this.#place).toString(16)}`);
  }

  /**
   * Instructions are fetched through the bus too, so this sees them as well.
   * @param {number} address
   * @param {number} width
   */
  #access(address, width) {
    if (address & (width - 1)) this.fault("an unaligned access");
    if (this.#places) {
      this.#hash = mix(this.#hash, address);
      this.#places[this.#place] = mix(this.#places[this.#place], address);
    }
  }

  /**
   * @param {number} address
   * @param {number} width
   * @returns {number} The offset in RAM.
   */
  #written(address, width) {
    this.#access(address, width);
    if (address + width > this.highestWrite) this.highestWrite = address + width;
    return address - RAM;
  }

  // The bus. An address outside flash and RAM ends in a RangeError.

  /** @type {(address: number) => number} */
  readUint8(address) {
    this.#access((address >>>= 0), 1);
    return address < RAM ? this.flashView.getUint8(address) : this.ramView.getUint8(address - RAM);
  }

  /** @type {(address: number) => number} */
  readUint16(address) {
    this.#access((address >>>= 0), 2);
    if (address < RAM) return this.flashView.getUint16(address, true);
    return this.ramView.getUint16(address - RAM, true);
  }

  /** @type {(address: number) => number} */
  readUint32(address) {
    this.#access((address >>>= 0), 4);
    if (address < RAM) return this.flashView.getUint32(address, true);
    if (address >= PERIPHERALS && this.devices) return this.devices.read(address);
    return this.ramView.getUint32(address - RAM, true);
  }

  /** @type {(address: number, value: number) => void} */
  writeUint8(address, value) {
    this.ramView.setUint8(this.#written(address >>> 0, 1), value);
  }

  /** @type {(address: number, value: number) => void} */
  writeUint16(address, value) {
    this.ramView.setUint16(this.#written(address >>> 0, 2), value, true);
  }

  /** @type {(address: number, value: number) => void} */
  writeUint32(address, value) {
    if (address >>> 0 >= PERIPHERALS && this.devices) this.devices.write(address >>> 0, value);
    else this.ramView.setUint32(this.#written(address >>> 0, 4), value, true);
  }
}
