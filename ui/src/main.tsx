import "@fontsource-variable/inter";
import "@mantine/core/styles.css";
import "@mantine/charts/styles.css";
import "@mantine/notifications/styles.css";
import "./styles.css";

import { MantineProvider } from "@mantine/core";
import { ModalsProvider } from "@mantine/modals";
import { Notifications } from "@mantine/notifications";
import { QueryClientProvider } from "@tanstack/react-query";
import { setNonce } from "get-nonce";
import { createRoot } from "react-dom/client";
import { RouterProvider } from "react-router-dom";
import { queries } from "./api/client";
import { DraftProvider } from "./draft/DraftProvider";
import { SessionGate } from "./session/SessionGate";
import { router } from "./shell/router";
import { colours, NONCE, theme } from "./theme";

setNonce(NONCE);

createRoot(document.getElementById("root") ?? document.body).render(
  <MantineProvider
    theme={theme}
    cssVariablesResolver={colours}
    defaultColorScheme="auto"
    getStyleNonce={() => NONCE}
  >
    <QueryClientProvider client={queries}>
      <ModalsProvider>
        <Notifications position="bottom-left" containerWidth={340} />
        <SessionGate>
          <DraftProvider>
            <RouterProvider router={router} future={{ v7_startTransition: false }} />
          </DraftProvider>
        </SessionGate>
      </ModalsProvider>
    </QueryClientProvider>
  </MantineProvider>,
);
