// Lists what makes the open page hard to read.
(() => {
  const problems = new Set();
  const luminance = (color) => {
    const [r, g, b] = color.match(/[\d.]+/g).map((c) => c / 255).map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const background = (element) => {
    const color = getComputedStyle(element).backgroundColor;
    return color.startsWith("rgba") ? background(element.parentElement) : color;
  };
  const screen = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > screen) problems.add("the page scrolls sideways");
  if (luminance(background(document.body)) < 0.5 !== matchMedia("(prefers-color-scheme: dark)").matches) problems.add("the page ignores the colour scheme");
  if (!document.querySelector(".lead")) problems.add("the page has no answer");

  const folded = [...document.querySelectorAll("section:first-of-type details:not([open])")];
  folded.forEach((details) => (details.open = true));
  for (const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT); texts.nextNode(); ) {
    const text = texts.currentNode.data.trim(), element = texts.currentNode.parentElement;
    if (!text || element.matches("title") || !element.checkVisibility()) continue;
    const note = (what) => problems.add(`${JSON.stringify(text.slice(0, 50))} ${what}`);
    const style = getComputedStyle(element), drawn = element.closest("svg");
    const range = document.createRange();
    range.selectNode(texts.currentNode);
    const box = range.getBoundingClientRect(), lines = range.getClientRects().length;

    const [dark, light] = [drawn ? style.fill : style.color, background(element)].map(luminance).sort((a, b) => a - b);
    if ((light + 0.05) / (dark + 0.05) < 4.5) note("has too little contrast");
    if (box.height < 8) note("is too small");
    if (drawn) {
      const frame = drawn.getBoundingClientRect();
      if (box.left < frame.left - 1 || box.right > frame.right + 1) note("leaves its drawing");
      continue;
    }
    if (text.endsWith("…")) note("is cut");
    if (box.right > screen && !element.closest(".scrolls")) note("leaves the screen");
    if (lines > 2 && box.width < 160) note("is squeezed");
    if (lines > 1 && text.length < 14 && !/[\s/-]/.test(text)) note("is broken in the middle");
  }
  folded.forEach((details) => (details.open = false));
  return [...problems].slice(0, 10);
})();
