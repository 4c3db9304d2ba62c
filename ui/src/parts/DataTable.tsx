import { Button, Group, Pagination, Table, Text, UnstyledButton, VisuallyHidden } from "@mantine/core";
import {
  type ColumnDef,
  getCoreRowModel,
  getPaginationRowModel,
  getSortedRowModel,
  type Header,
  useReactTable,
} from "@tanstack/react-table";
import { ArrowDown, ArrowUp } from "lucide-react";
import type { ReactNode } from "react";

export interface Column<Row> {
  /** Without it, the column holds a row's buttons. */
  title?: string;
  cell: (row: Row) => ReactNode;
  /** Makes it sortable. */
  order?: (row: Row) => string | number;
  /** In pixels. Columns without it share the rest. */
  width?: number;
  /** Keeps to one line what a client chose, which can have any length. */
  isCut?: boolean;
  isNumber?: boolean;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  id: (row: Row) => string | number;
  /** Whether a click anywhere on a row follows the link in its first cell. */
  isLinked?: boolean;
  pageSize?: number;
  /** For rows that the API gives page by page. */
  more?: { hasNextPage: boolean; isFetchingNextPage: boolean; fetchNextPage: () => unknown };
}

function Heading<Row>({
  header: { column },
  of,
}: {
  header: Header<Row, unknown>;
  of: Column<Row>;
}): ReactNode {
  const sorted = column.getIsSorted();
  const Arrow = sorted === "asc" ? ArrowUp : ArrowDown;
  const title = of.title ?? <VisuallyHidden>Actions</VisuallyHidden>;
  return (
    <Table.Th
      w={of.width}
      ta={of.isNumber ? "right" : undefined}
      c="dimmed"
      fz="xs"
      aria-sort={sorted ? `${sorted}ending` : undefined}
    >
      {of.order ? (
        <UnstyledButton fz="xs" fw={700} onClick={column.getToggleSortingHandler()}>
          {title} {sorted && <Arrow size={12} />}
        </UnstyledButton>
      ) : (
        title
      )}
    </Table.Th>
  );
}

export function DataTable<Row>({
  label,
  rows,
  columns,
  id,
  isLinked,
  pageSize,
  more,
}: Props<Row>): ReactNode {
  const table = useReactTable({
    data: rows,
    columns: columns.map(({ order }, index): ColumnDef<Row> => ({
      id: String(index),
      accessorFn: (row) => order?.(row),
    })),
    getRowId: (row) => String(id(row)),
    getCoreRowModel: getCoreRowModel(),
    getSortedRowModel: getSortedRowModel(),
    getPaginationRowModel: pageSize ? getPaginationRowModel() : undefined,
    initialState: { pagination: { pageSize } },
    autoResetAll: false,
  });
  const [headers, pages] = [table.getFlatHeaders(), pageSize ? table.getPageCount() : 1];
  return (
    <div className="panel" style={{ padding: 4 }}>
      <Table
        aria-label={label}
        layout="fixed"
        fz={13}
        highlightOnHover={isLinked}
        verticalSpacing={7}
        borderColor="var(--line)"
      >
        <Table.Thead>
          <Table.Tr>
            {columns.map(
              (column, index) =>
                headers[index] && <Heading key={index} header={headers[index]} of={column} />,
            )}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {table.getRowModel().rows.map((row) => (
            <Table.Tr key={row.id} className={isLinked ? "linked" : undefined}>
              {columns.map(({ cell, isCut, isNumber, title }, index) => {
                const content = cell(row.original);
                return (
                  <Table.Td
                    key={index}
                    className={isCut ? "one-line" : undefined}
                    ta={isNumber || !title ? "right" : undefined}
                    title={isCut && typeof content === "string" ? content : undefined}
                  >
                    {content}
                  </Table.Td>
                );
              })}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
      {(pages > 1 || more?.hasNextPage) && (
        <Group justify="center" p="xs">
          {pages > 1 && (
            <Pagination
              size="sm"
              total={pages}
              withControls={false}
              value={table.getState().pagination.pageIndex + 1}
              onChange={(page) => table.setPageIndex(page - 1)}
            />
          )}
          {more?.hasNextPage && (
            <Button
              size="xs"
              variant="default"
              loading={more.isFetchingNextPage}
              onClick={() => more.fetchNextPage()}
            >
              Show older ones
            </Button>
          )}
        </Group>
      )}
    </div>
  );
}

/** A cell with a detail below its main line. Both are cut to fit. */
export function TwoLines({ detail, children }: { detail: string; children: ReactNode }): ReactNode {
  return (
    <>
      <div className="one-line">{children}</div>
      <Text c="dimmed" size="xs" truncate title={detail}>
        {detail}
      </Text>
    </>
  );
}
