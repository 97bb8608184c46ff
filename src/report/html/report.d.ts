// What the page reads of the JSON reports.

interface Tally {
  blocks: number;
  bytes: number;
}
interface Target {
  pid: number | null;
  program: string;
  source: string;
}
interface Caveats {
  complete: boolean;
  warnings: string[];
  cut_at?: number;
}
interface Header extends Caveats {
  target: Target;
}

interface Frame {
  function: string | null;
  file: string | null;
  line: number | null;
  module: string | null;
  offset: number | null;
  address?: string;
  cut?: boolean;
}

interface Group extends Tally {
  key: string;
  guessed: boolean;
  contents?: string;
  stack?: Frame[];
  peak?: number;
  allocated?: Tally;
}
interface Retainer extends Group {
  depth: number;
  own: Tally;
}

interface Footprint {
  reserved: number;
  committed: number | null;
  resident: number | null;
  dirty: number | null;
  swapped: number | null;
  locked: number | null;
  dumped?: number;
}

interface Owner extends Footprint {
  owner: string;
  kind: string;
  heap?: {
    allocator: string;
    used: Tally;
    free: Tally;
    pages: { resident_used: number; resident_free: number; resident_bookkeeping: number } | null;
  };
}

interface PageMap {
  zone: string;
  pages_per_cell: number;
  used: string;
  resident: string | null;
}

interface MapReport extends Header {
  total: Footprint;
  owners: Owner[];
}

interface OverviewReport extends MapReport {
  lost: Tally | null;
  cgroup: { group: string; used: number; limit: number } | null;
  findings: { finding: string; text: string; next: string }[];
  suggestions: { finding: string; text: string; next: string }[];
  pictures?: { page_maps: PageMap[]; retainers: Retainer[]; types: Group[]; stacks: Group[] };
}

interface HeapReport extends Header {
  used: Tally | null;
  zones: { allocator: string; name: string; used: Tally; free: Tally }[];
  by: string;
  groups: Group[];
  mappings?: Group[];
  retainers?: Retainer[];
}

type LeakKind =
  "definite" | "indirect" | "possible" | "suppressed" | "garbage" | "intentional" | "reachable";

interface LeakGroup extends Tally {
  kind: LeakKind;
  block_bytes: number;
  example: string;
  type: string | null;
  guessed: boolean;
  holds: Tally | null;
  contents?: string;
  new?: boolean;
  stack: Frame[];
}

interface Death {
  signal: string;
  thread: number;
  message: string | null;
  stack: Frame[];
}

interface LeaksReport extends Header, Record<LeakKind, Tally | null> {
  death?: Death;
  groups: LeakGroup[];
  baseline: boolean;
  children: LeaksReport[];
}

interface Change extends Tally {
  key: string;
  guessed: boolean;
  before: Tally;
  after: Tally;
  resident?: number;
  swapped?: number;
}

interface DiffReport extends Caveats {
  before: Target;
  after: Target;
  by: string;
  lost_only: boolean;
  total: Tally;
  groups: Change[];
  outside: Change[] | null;
  resident: number | null;
  swapped: number | null;
}

interface Limit {
  limit: string;
  unit: string;
  max: number | null;
  used: number;
}

interface Failure {
  call: string;
  bytes: number | null;
  cause: string;
  role: string;
  count: number;
  thread: number;
  limit: Limit | null;
  reason: string;
  users: { owner: string; amount: number }[];
  notes: string[];
  remedies: string[];
  stack: Frame[];
}

interface WhyReport extends Header {
  limits: Limit[];
  failures: Failure[];
  decisive: number | null;
  status?: number;
  request?: { bytes: number; cause: string | null; reason: string | null };
  death?: Death;
  occasion?: { text: string; thread: number; stack: Frame[] };
  inferences: string[];
}

interface Method {
  name: string;
  pid: number | null;
  address: string;
  bytes: number;
  loaded: number | null;
  unloaded: number | null;
  ended: string | null;
  inferred: boolean;
}

interface JitListReport extends Caveats {
  log: string;
  processes: { methods: number }[];
  live_bytes: number | null;
  peak_bytes: number | null;
  reuse_count: number | null;
  methods: Method[];
  ambiguous?: { address: string; names: string[] }[];
}

type AnyReport =
  | ({ command: "overview" } & OverviewReport)
  | ({ command: "map" } & MapReport)
  | ({ command: "heap" } & HeapReport)
  | ({ command: "leaks" } & LeaksReport)
  | ({ command: "diff" } & DiffReport)
  | ({ command: "why" } & WhyReport)
  | ({ command: "jit list" } & JitListReport);
