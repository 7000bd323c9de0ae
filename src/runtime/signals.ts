const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

/** Hears each time that the process is told to stop, which then does not end it, until the returned function is called. */
export function onStopSignals(listener: (signal: NodeJS.Signals) => void): () => void {
  for (const signal of SIGNALS) process.on(signal, listener)
  return () => {
    for (const signal of SIGNALS) process.off(signal, listener)
  }
}

/** Resolves at the first of `others`, or when the process is told to stop. A second signal ends it outright. */
export async function untilStopped(...others: Promise<unknown>[]): Promise<void> {
  let stopListening = (): void => {}
  const signalled = new Promise((resolve) => {
    stopListening = onStopSignals(resolve)
  })
  await Promise.race([signalled, ...others])
  stopListening()
}
