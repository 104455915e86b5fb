export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function short(tokens: number): string {
  if (tokens < 1_000) return String(Math.round(tokens));
  return tokens < 999_950 ? `${Number((tokens / 1e3).toFixed(1))}k` : `${Number((tokens / 1e6).toFixed(2))}M`;
}

export function ago(time: number): string {
  const minutes = Math.max(0, Math.floor((Date.now() - time) / 60_000));
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 1_440 ? `${Math.floor(minutes / 60)} h ago` : `${counted(Math.floor(minutes / 1_440), "day")} ago`;
}
