// A row stays if each word typed starts a word in it. What is typed is only ever compared, as text.
const wordsOf = (text) => text.toLowerCase().split(/[\s,;:]+/).filter(Boolean);

for (const box of document.querySelectorAll(".donorpool .search")) {
  const [input, output] = box.children;
  const rows = [...box.parentNode.querySelectorAll("tbody tr")].map((row) => {
    // Only the columns of text, or a code such as 410 would find every class with 410 donors.
    const parts = [...row.querySelectorAll(".l, summary")].flatMap((cell) => [...cell.childNodes]);
    const more = row.querySelector("details");
    const main = wordsOf(more ? more.firstChild.textContent : "");
    const texts = parts.map((part) => (part === more ? more.lastChild : part).textContent);
    return { row, more, main, words: wordsOf(texts.join(" ")) };
  });
  input.addEventListener("input", () => {
    const wanted = wordsOf(input.value);
    const allIn = (words) => wanted.every((start) => words.some((word) => word.startsWith(start)));
    for (const { row, more, main, words } of rows) {
      row.hidden = !allIn(words);
      if (more) more.open = !row.hidden && !allIn(main);
    }
    const left = rows.filter(({ row }) => !row.hidden).length;
    output.textContent = wanted.length ? `${left} of ${rows.length} rows` : "";
  });
  box.hidden = false;
}
