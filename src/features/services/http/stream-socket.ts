import { ByteStream } from '../../transfer/streams/byte-stream.js'
import type { Session } from '../../transfer/streams/session.js'

/** A byte stream that the node holds itself, and gives to `node:http` in place of a TCP socket. */
export class StreamSocket extends ByteStream {
  constructor(session: Session) {
    super(session, session.peer)
    // Between requests nothing else listens, and `close` follows every error.
    this.on('error', () => {})
  }

  /** HTTP writes a chunk's length, data and line ends apart. This sends them as one frame. */
  override _writev(writes: { chunk: Buffer }[], done: (error?: Error) => void): void {
    this._write(Buffer.concat(writes.map(({ chunk }) => chunk)), 'binary', done)
  }
}
