// Takes a browser that is signed in from an address without the secret path to the one with it.
// The server cannot: no cookie is sent here. Local storage, unlike a cookie, belongs to one port.

const root = localStorage.getItem("root");
if (root && (await fetch(`${root}/live.js`, { method: "HEAD" })).ok) {
  const page = location.pathname.replace(/^\/s\/[^/]*\/?/, "/") + location.search + location.hash;
  location.replace(root + (location.pathname === "/sign-in" ? "/" : page));
}
