// The page's entry. It needs no library itself, so it can say when they fail to load.

import { showError } from "./messages.js";
import { connection } from "./requests.js";

try {
  const { main } = await import("./main.js").catch(() => {
    throw new Error(
      "The map's scripts did not load. Where tgen was installed without npm, they come from a " +
        "CDN: go online, or install tgen again with npm on the PATH.",
    );
  });
  await main(JSON.parse(document.getElementById("config").textContent));
} catch (error) {
  showError(error, { seconds: null });
  connection.onReturn(() => location.reload());
}
