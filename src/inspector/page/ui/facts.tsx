/** Named figures in a row. One with no value is left out. */
export function Facts({ of }: { of: Readonly<Record<string, string | undefined | false>> }) {
  return (
    <dl class="facts">
      {Object.entries(of).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
