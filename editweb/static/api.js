// Requests to the editor's HTTP API.

const token = new URLSearchParams(location.search).get("token");

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function send(method, path, body) {
  const headers = { Authorization: `Bearer ${token}` };
  if (body !== undefined && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const reply = await fetch(`/api/${path}`, { method, headers, body }).catch(() => {
    throw new ApiError("The editor does not answer. Start sceneedit-web again, and open the address that it prints.");
  });
  if (!reply.ok) throw new ApiError((await reply.json()).error, reply.status);
  return reply;
}

export const get = async (path) => (await send("GET", path)).json();
export const post = async (path, body) => (await send("POST", path, body)).json();
export const drop = async (path) => (await send("DELETE", path)).json();
export const file = async (path) => (await send("GET", path)).blob();
