// The one tooltip, beside the pointer and within the window.

function showTooltip(event, ...parts) {
  const MARGIN = 14;
  const tooltip = $("tooltip");
  tooltip.replaceChildren(...parts.filter(Boolean));
  tooltip.hidden = false;
  const place = (at, length, room) => Math.max(0, at + MARGIN + length <= room ? at + MARGIN : at - MARGIN - length);
  const { clientWidth, clientHeight } = document.documentElement;
  tooltip.style.left = `${place(event.clientX, tooltip.offsetWidth, clientWidth)}px`;
  tooltip.style.top = `${place(event.clientY, tooltip.offsetHeight, clientHeight)}px`;
}

function hideTooltip() {
  $("tooltip").hidden = true;
}
