// libp2p calls `Promise.withResolvers`, which Node 20 lacks. Import this before libp2p.
Promise.withResolvers ??= <Value>(): PromiseWithResolvers<Value> => {
  const settlers = {} as PromiseWithResolvers<Value>
  settlers.promise = new Promise((resolve, reject) => Object.assign(settlers, { resolve, reject }))
  return settlers
}
