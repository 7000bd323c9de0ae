import { RookeryError } from '../../protocol/errors.js'

/** From a handler that can work on no task at all. The claim is given back at no cost, and the worker ends with this error. */
export class NotStarted extends RookeryError {}
