// A world is { profile, seed, options, post }: the profile's name, the seed, a value for each
// option, and a post-processor or null. Seeds and values are text: a Number holds only 53 bits.

import { dotted } from "./dom.js";

export const OPTION_PREFIX = "option.";

const plain = (text) => text.replace("−", "-").trim();

/** A seed's one spelling, as the server has it: unsigned in 32 bits, and signed in 64. */
export function parseSeed(text, { seed_bits: bits }) {
  const [least, end] = [-(1n << BigInt(bits - 1)), 1n << BigInt(bits)];
  const [, sign, digits] = /^([-+]?)(\d+|0x[\da-f]+)$/i.exec(plain(text)) ?? [];
  const seed = digits ? BigInt(digits) * (sign === "-" ? -1n : 1n) : end;
  if (seed < least || seed >= end) {
    throw new Error(`A seed is a whole number from ${least} to ${end - 1n}.`);
  }
  return String(bits === 64 ? BigInt.asIntN(bits, seed) : BigInt.asUintN(bits, seed));
}

/** The one spelling of a value for an option of `/v1/profiles`. */
export function parseOption(text, { name, type, min, max, choices }) {
  if (choices) {
    const isLike = (choice) => choice.toLowerCase() === text.trim().toLowerCase();
    const choice = choices.includes(text) ? text : choices.find(isLike);
    if (choice === undefined)
      throw new Error(`The option ${name} is one of ${choices.join(", ")}.`);
    return choice;
  }
  const number = plain(text) === "" ? NaN : Number(plain(text));
  if (min <= number && number <= max && (type === "number" || Number.isInteger(number))) {
    return String(number);
  }
  const kind = type === "number" ? "a number" : "a whole number";
  throw new Error(`The option ${name} is ${kind} from ${min} to ${max}.`);
}

/**
 * "rivers:0.5,water=2" has the `name` "rivers", the `strength` 0.5 and the `controls` ["water=2"].
 * The first two may be null.
 */
export function splitPost(post) {
  const [name = null, ...parts] = post?.split(/[:,]/) ?? [];
  const [strength] = parts.filter((part) => !part.includes("="));
  const controls = parts.filter((part) => part.includes("="));
  return { name, strength: strength === undefined ? null : Number(strength), controls };
}

/** The entry of `post_processors` that a world's post stands for, or null. */
export function processorOf({ post_processors: processors }, post) {
  return processors.find(({ name }) => name === splitPost(post).name) ?? null;
}

/** As the server spells it, which leaves out the default strength. */
export function postName({ name, strength: range }, strength, controls = []) {
  const parts = strength === null || strength === range.default ? controls : [strength, ...controls];
  return parts.length ? `${name}:${parts}` : name;
}

export function parsePost(text, catalogue) {
  const [processor, { strength, controls }] = [processorOf(catalogue, text), splitPost(text)];
  if (!processor) {
    const names = catalogue.post_processors.map(({ name }) => name);
    throw new Error(`This map's post-processors are ${names.join(", ") || "none"}.`);
  }
  const range = processor.strength;
  if (strength === null) return postName(processor, null, controls);
  if (!range) throw new Error(`${processor.name} has no strength.`);
  if (range.min <= strength && strength <= range.max) {
    return postName(processor, Number(strength.toFixed(2)), controls);
  }
  throw new Error(`The strength is a number from ${range.min} to ${range.max}.`);
}

/** A profile's options as text: those `given`, and the server's defaults for the rest. */
export function optionsOf(profile, given = {}) {
  const valueOf = (option) =>
    Object.hasOwn(given, option.name) ? given[option.name] : option.default;
  return Object.fromEntries(profile.options.map((each) => [each.name, String(valueOf(each))]));
}

/** The fields that name a world in a query or a link. */
export function fieldsOf({ profile, seed, options, post }) {
  const named = Object.entries(options).map(([name, value]) => [OPTION_PREFIX + name, value]);
  return { profile, seed, ...Object.fromEntries(named), post };
}

export function nameOf({ profile, seed, options, post }) {
  const settings = Object.entries(options).map(([name, value]) => `${name}=${value}`);
  return dotted(profile, String(seed), ...settings.sort(), post);
}

export const isSameWorld = (one, other) => nameOf(one) === nameOf(other);

/** A query of the fields that are not null. */
export function queryOf(fields) {
  return String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== null)));
}
