import type { ReactNode } from "react";
import { api, client } from "@/api/client";
import type { Schema } from "@/api/types";
import { list, time } from "@/format";
import { DialogButton, RemoveButton } from "@/parts/confirm";
import { type Column, DataTable } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Panel } from "@/parts/Page";
import { UploadForm } from "@/parts/UploadForm";
import { useMayEdit } from "@/session/identity";

const ROUTE = "/api/v1/models/{name}";

export function Models(): ReactNode {
  const mayEdit = useMayEdit();
  const columns: Column<Schema<"ModelEntry">>[] = [
    { title: "Name", cell: (it) => it.name },
    { title: "Version", width: 160, cell: (it) => it.version },
    { title: "Policies", cell: (it) => list(it.used_by, "none") },
    { title: "Uploaded", width: 160, cell: (it) => (it.time ? time(it.time) : "") },
    {
      width: 80,
      cell: ({ name, time, used_by }) =>
        mayEdit &&
        time &&
        used_by.length === 0 && (
          <RemoveButton
            what={`the model ${name}`}
            action={() => client.DELETE(ROUTE, { params: { path: { name } } })}
          />
        ),
    },
  ];
  const button = mayEdit && (
    <DialogButton title="Upload a model">
      <UploadForm
        route={ROUTE}
        done="The model is stored."
        aboutName="It takes effect once a policy names it."
      />
    </DialogButton>
  );
  return (
    <Panel
      title="Models"
      about="Try a new one as a policy's shadow model before you let it count."
      action={button}
    >
      <Loaded query={api.useQuery("get", "/api/v1/models")}>
        {({ models }) => <DataTable label="Models" rows={models} columns={columns} id={(it) => it.name} />}
      </Loaded>
    </Panel>
  );
}
