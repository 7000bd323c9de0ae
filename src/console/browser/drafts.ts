// Keeps what is typed into a form until it has been sent.

type Typed = HTMLInputElement | HTMLTextAreaElement

interface Draft {
  texts: Record<string, string>
  chosen: string[]
}

/** A field named `id` or `action` would hide the form's property of that name. */
const idOf = (form: HTMLFormElement): string => form.getAttribute('id') as string
const keyOf = (form: HTMLFormElement): string => `${location.pathname.split('/')[1]} ${idOf(form)}`

const choiceKey = (choice: HTMLInputElement | HTMLOptionElement): string =>
  `${choice.closest('[name]')?.getAttribute('name')}=${choice.value}`

export function typedIn(form: HTMLFormElement): Typed[] {
  return [...form.querySelectorAll<Typed>('textarea, input:not([type]), input[type=number]')]
}

export function say(form: HTMLFormElement, message: string): void {
  ;(form.querySelector('output') as HTMLOutputElement).textContent = message
}

function choicesIn(form: HTMLFormElement): (HTMLInputElement | HTMLOptionElement)[] {
  return [
    ...form.querySelectorAll<HTMLInputElement | HTMLOptionElement>('[type=checkbox], [type=radio], option'),
  ]
}

/** Drafts belong to this tab, so nothing else that is later served on this port can read them. */
export function saveDraft(form: HTMLFormElement): void {
  const changed = typedIn(form).filter(({ value, defaultValue }) => value !== defaultValue)
  const draft: Draft = {
    texts: Object.fromEntries(changed.map(({ name, value }) => [name, value])),
    chosen: choicesIn(form)
      .filter((each) => each.matches(':checked'))
      .map(choiceKey),
  }
  try {
    sessionStorage.setItem(keyOf(form), JSON.stringify(draft))
  } catch {
    say(form, 'This is too long to be kept as a draft, and would be lost by a reload.')
  }
}

export function restoreDraft(form: HTMLFormElement): void {
  const draft: Draft | null = JSON.parse(sessionStorage.getItem(keyOf(form)) ?? 'null')
  if (!draft) return
  for (const choice of choicesIn(form)) {
    const isChosen = draft.chosen.includes(choiceKey(choice))
    if (choice instanceof HTMLInputElement) choice.checked = isChosen
    else if (isChosen) choice.selected = true
  }
  for (const field of typedIn(form).filter(({ name }) => Object.hasOwn(draft.texts, name))) {
    field.value = draft.texts[field.name] as string
    for (let fold = field.closest('details'); fold; fold = fold.parentElement?.closest('details') ?? null)
      fold.open = true
  }
}

export function dropDraft(form: HTMLFormElement): void {
  sessionStorage.removeItem(keyOf(form))
}
