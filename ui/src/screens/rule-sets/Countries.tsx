import { Button, FileButton, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useAction } from "@/api/action";
import { answer, client, Problem, upload } from "@/api/client";
import { day } from "@/format";
import { Loaded } from "@/parts/Loaded";
import { Failure } from "@/parts/Notice";
import { Panel } from "@/parts/Page";
import { useMayEdit } from "@/session/identity";

export function Countries(): ReactNode {
  const database = useQuery({
    queryKey: ["countries"],
    queryFn: () =>
      answer(client.GET("/api/v1/countries")).catch((error: unknown) =>
        error instanceof Problem && error.status === 404 ? null : Promise.reject(error),
      ),
  });
  const put = useAction(
    (file: File) => client.PUT("/api/v1/countries", upload(file)),
    "The database is in force.",
  );
  const button = useMayEdit() && (
    <FileButton onChange={(file) => file && put.mutate(file)}>
      {(props) => (
        <Button variant="default" flex="none" loading={put.isPending} {...props}>
          Upload a database
        </Button>
      )}
    </FileButton>
  );
  return (
    <Panel title="Countries" about="For country lists, and for the countries of events." action={button}>
      <Failure error={put.error} />
      <Loaded query={database}>
        {(found) => (
          <Text>
            {found
              ? `${found.kind}, of ${day(found.built)}.`
              : "There is no database. Upload an .mmdb file, such as GeoLite2 Country or DB-IP Lite."}
          </Text>
        )}
      </Loaded>
    </Panel>
  );
}
