// The entry of /3d. It needs no library itself, so it can say when they fail to load.

const RETRY_MS = 1000;
const pause = () => new Promise((go) => setTimeout(go, RETRY_MS));
const answers = () =>
  fetch("static/icon.svg", { cache: "no-store" }).then(
    ({ ok }) => ok,
    () => false,
  );

function show(message) {
  Object.assign(document.getElementById("trouble"), { hidden: false, textContent: message });
}

try {
  const { fly } = await import("./flight.js").catch(() => {
    throw new Error(
      "The page's scripts did not load. Where tgen was installed without npm, they come from a " +
        "CDN: go online, or install tgen again with npm on the PATH.",
    );
  });
  await fly();
} catch (error) {
  show(error.message);
  if (error.isOffline || !(await answers())) {
    show("The server does not answer. The land comes once it does.");
    do await pause();
    while (!(await answers()));
    location.reload();
  }
}
