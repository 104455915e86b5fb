const PATHS = {
  loop: "M13.5 8a5.5 5.5 0 1 1-1.8-4.07M12.2 1.2v3.1H9.1M8 7.9v.2",
  theme: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2v12M10.5 3v10",
  keyboard: "M1.5 4h13v8.5h-13zM4.3 6.8h.1M6.8 6.8h.1M9.2 6.8h.1M11.7 6.8h.1M5 9.8h6",
  left: "M10 3.5 5.5 8l4.5 4.5",
  right: "M6 3.5 10.5 8 6 12.5",
  warning: "M8 2.2 14.3 13.5H1.7zM8 6.5v3M8 11.5v.1",
  branch: "M4 2.5v4a3 3 0 0 0 3 3h6M10.5 7l2.5 2.5-2.5 2.5",
  retry: "M2.5 8a5.5 5.5 0 1 0 1.8-4.07M3.8 1.2v3.1h3.1",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  person: "M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M3 13.5c.5-4.5 9.5-4.5 10 0",
};

export function Icon({ name }: { name: keyof typeof PATHS }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
