import { Anchor, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { api, client } from "@/api/client";
import type { Schema } from "@/api/types";
import { count, time } from "@/format";
import { DialogButton, RemoveButton } from "@/parts/confirm";
import { type Column, DataTable } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Panel } from "@/parts/Page";
import { To } from "@/parts/To";
import { UploadForm } from "@/parts/UploadForm";
import { useMayEdit } from "@/session/identity";

const ROUTE = "/api/v1/address-lists/{name}";

function Use({ of }: { of?: string | null }): ReactNode {
  if (!of) return <To to="/filter/settings">Not in use</To>;
  return of === "filter.allow_lists" ? "Allowed" : "Denied";
}

export function AddressLists(): ReactNode {
  const mayEdit = useMayEdit();
  const columns: Column<Schema<"AddressListEntry">>[] = [
    {
      title: "Name",
      cell: ({ name }) => (
        <Anchor
          fz="inherit"
          href={ROUTE.replace("{name}", encodeURIComponent(name))}
          download={`${name}.txt`}
        >
          {name}
        </Anchor>
      ),
    },
    { title: "Entries", width: 100, isNumber: true, cell: (it) => count(it.entries) },
    { title: "Use", width: 120, cell: (it) => <Use of={it.used_by} /> },
    { title: "Uploaded", width: 160, cell: (it) => time(it.time) },
    {
      width: 80,
      cell: ({ name, used_by }) =>
        mayEdit &&
        !used_by && (
          <RemoveButton
            what={`the list ${name}`}
            action={() => client.DELETE(ROUTE, { params: { path: { name } } })}
          />
        ),
    },
  ];
  const button = mayEdit && (
    <DialogButton title="Upload a list">
      <UploadForm
        route={ROUTE}
        done="The list is stored."
        aboutName="One of the same name is replaced at once."
        aboutFile="One address, prefix or range on each line, with any comments. It may be packed."
      />
    </DialogButton>
  );
  return (
    <Panel title="Address lists" about="The filter's settings allow or deny them." action={button}>
      <Loaded query={api.useQuery("get", "/api/v1/address-lists")}>
        {({ lists }) =>
          lists.length > 0 ? (
            <DataTable label="Address lists" rows={lists} columns={columns} id={(it) => it.name} />
          ) : (
            <Text c="dimmed">There is none. Upload a feed of known attackers, or your own networks.</Text>
          )
        }
      </Loaded>
    </Panel>
  );
}
