// The build fills this module from page/ (see scripts/inspector-page.mjs), so serving the page reads no file.

/** The page as one ES module. It draws into `document.body`, and fetches relative to the document's address. */
export declare const script: string;

/** The page's stylesheet. It loads nothing further. */
export declare const style: string;
