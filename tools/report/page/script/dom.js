// Elements and canvases. All text goes in as text nodes, so nothing from a trace becomes markup.

const $ = (id) => document.getElementById(id);

// `selector` is a tag and its classes, as in "div.quiet". Children that are falsy are left out.
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.filter(Boolean));
  return element;
}

// A row of buttons of which one is pressed, at first the first. With no choice, there is no row.
function offerChoice(container, labels, onChoice) {
  const buttons = labels.map((label) => make("button", label));
  const press = (chosen) => buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === chosen));
  buttons.forEach((button, i) => {
    button.onclick = () => {
      press(i);
      onChoice(i);
    };
  });
  press(0);
  container.replaceChildren(...(buttons.length > 1 ? buttons : []));
}

function barCell(share) {
  const bar = make("div");
  bar.style.width = `${100 * share}%`;
  return make("td.bar", bar);
}

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

// Clears the canvas, and gives a pen that draws on it in CSS pixels.
function penFor(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  return pen;
}

function pointerIn(element, event) {
  const { left, top } = element.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}
