// What the editor is waiting for, what it has done, and what went wrong.

const status = document.getElementById("status");
const error = document.getElementById("error");
const waits = [];
let news = "";
let timer;

function render() {
  status.classList.toggle("busy", waits.length > 0);
  status.textContent = waits.at(-1)?.text ?? news;
}

export async function waiting(text, promise) {
  const wait = { text };
  waits.push(wait);
  render();
  try {
    return await promise;
  } finally {
    waits.splice(waits.indexOf(wait), 1);
    render();
  }
}

export function tell(text) {
  news = text;
  clearTimeout(timer);
  if (text) timer = setTimeout(tell, 5000, "");
  render();
}

export function complain(text) {
  error.hidden = !text;
  error.firstElementChild.textContent = text;
}

error.lastElementChild.onclick = () => complain("");
