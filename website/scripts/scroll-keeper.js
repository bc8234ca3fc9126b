const AT_END_PX = 8;

/** Keeps a scrolling element at its end as it grows, unless the reader has scrolled up. Then nothing moves. */
export class ScrollKeeper {
  following = true;
  #top = 0;
  #scroller;
  #items;

  /**
   * @param {HTMLElement} scroller
   * @param {Element} items The parent of the elements that come and go.
   * @param {() => void} moved
   */
  constructor(scroller, items, moved) {
    this.#scroller = scroller;
    this.#items = items;
    scroller.addEventListener("scroll", () => {
      this.#notice();
      moved();
    });
    const sizes = new ResizeObserver(() => {
      this.#notice();
      if (this.following) this.toEnd();
      moved();
    });
    for (const element of [scroller, ...scroller.children]) sizes.observe(element);
  }

  get fromEnd() {
    return this.#scroller.scrollHeight - this.#scroller.clientHeight - this.#scroller.scrollTop;
  }

  toEnd() {
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#top = this.#scroller.scrollTop;
    this.following = true;
  }

  /** @param {Element} item @param {ScrollLogicalPosition} block */
  show(item, block) {
    item.scrollIntoView({ block });
    this.#top = this.#scroller.scrollTop;
    this.following = this.fromEnd < AT_END_PX;
  }

  /**
   * Makes a change to the items, and leaves what is being read where it was.
   * @param {() => void} change
   */
  steadily(change) {
    this.#notice();
    if (this.following) {
      change();
      return this.toEnd();
    }
    const edge = this.#scroller.getBoundingClientRect().top;
    const anchor = [...this.#items.children].find((item) => item.getBoundingClientRect().bottom > edge);
    const before = anchor?.getBoundingClientRect().top ?? 0;
    change();
    const shift = anchor?.isConnected ? anchor.getBoundingClientRect().top - before : 0;
    if (Math.abs(shift) >= 1) this.#scroller.scrollTop += shift; // Setting it at all would end a touch's glide.
    this.#top = this.#scroller.scrollTop;
  }

  #notice() {
    const top = this.#scroller.scrollTop;
    if (top < this.#top && this.fromEnd > 1) this.following = false;
    else if (top > this.#top && this.fromEnd < AT_END_PX) this.following = true;
    this.#top = top;
  }
}
