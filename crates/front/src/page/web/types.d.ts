// What the gateway answers.

export interface Details {
  sessionId: string;
  status: "running" | "completed" | "failed" | "killed" | "approval-pending";
  /** These two are in a listing alone. */
  needsPerson?: boolean;
  stopping?: boolean;
  neverStarted?: boolean;
  agent?: string;
  name?: string;
  command?: string;
  cwd?: string;
  host?: string;
  node?: string;
  unreachable?: boolean;
  pending?: string;
  startedAt?: number;
  endedAt?: number;
  runtimeMs?: number;
  exitCode?: number;
  exitSignal?: string;
  exitReason?: "exit" | "signal" | "overall-timeout" | "manual-cancel" | "lost";
  cleanup?: "confirmed" | "pending" | "uncertain";
  tail?: string;
  stdinWritable?: boolean;
  waitingForInput?: boolean;
  input?: "blocked" | "accepting" | "none" | "unknown";
  prompt?: string;
  promptId?: string;
  secret?: boolean;
  view?: View;
  output?: string;
  matches?: { line: number; text: string }[];
  totalMatches?: number;
  nextOffset?: number;
  stoppedAt?: number;
  droppedChars?: number;
  processes?: Process[];
  ports?: number[];
}

export interface View {
  revision: number;
  cols: number;
  rows: number;
  cursor: { row: number; col: number } | null;
  modes: number[];
  spans: Span[][];
  text: string;
  bookmark: { position: number };
  hasMore: boolean;
  window: LogWindow | null;
  errors: { line: number; rank: number }[];
}

/** Some rows of a log. A position counts the characters before it, dropped ones included. */
export interface LogWindow {
  rows: Row[];
  dropped: { start: number; end: number };
  chars: number;
  lines: number;
}

/** A line, or a part of a very long one. */
export interface Row {
  line: number;
  start: number;
  end: number;
  text: string;
}

/** So many pixels below the top of the row that holds this position. */
export interface Place {
  position: number;
  offset: number;
}

/** How a person has left a session's output. */
export interface Reading {
  /** The view that they chose. */
  tab?: string;
  /** What is at the top of the log, unless that follows the end. */
  top?: Place;
  /** The line that is still to be scrolled to, and the one that is highlighted. */
  sought?: number;
  marked?: number;
  words: string;
  isRegex: boolean;
  /** Whether the matches are on show. */
  isListing: boolean;
}

export interface Span {
  text: string;
  fg?: string;
  bg?: string;
  bold?: boolean;
  dim?: boolean;
  italic?: boolean;
  underline?: boolean;
  inverse?: boolean;
}

export interface Process {
  pid: number;
  parent: number;
  command: string;
  state: string;
  cpuMs: number;
  rssBytes: number;
}

export interface Task {
  sessionId: string;
  agent: string;
  name: string;
  state: string;
  host: string;
  node?: string;
  startedAt: number;
  endedAt?: number;
  exitCode?: number;
  exitSignal?: string;
}

export interface Job {
  jobId: string;
  agent: string;
  name?: string;
  nextRunAt: number;
  everyMs?: number;
  expr?: string;
  tz?: string;
  text?: string;
  command?: string;
}

export interface Machine {
  name: string;
  connected: boolean;
  capacity: number;
  slotsUsed: number;
  through: string;
  problem: string | null;
  pods?: { state: string }[];
}

export interface Approval {
  approvalId: string;
  agent: string;
  command: string;
  connectsFor: string | null;
  sync: string | null;
  cwd: string;
  host: string;
  node: string | null;
  env: Record<string, string>;
  parts: string[];
  reason: string;
  always: string[];
  expiresAtMs: number;
}

export interface Rule {
  id: number;
  agent: string;
  directory: string;
  rule: string;
  createdAt: number;
}

export interface Decision {
  time: number;
  agent: string;
  host: string;
  node?: string;
  programs: string[];
  decision: "allow" | "deny" | "ask";
  rule?: string;
  answeredBy?: string;
  command?: string;
}

export interface Answers {
  sessions: { sessions: Details[]; approvals: Approval[]; mayApprove: boolean };
  ports: { ports: [string, number[]][] };
  answer: { warnings: string[] };
  rules: { rules: Rule[]; mayApprove: boolean };
  removeRule: { id: number };
  audit: { audit: Decision[] };
  tasks: { tasks: Task[]; truncated: boolean };
  jobs: { jobs: Job[]; total: number };
  nodes: { nodes: Machine[] };
  screen: Details;
  text: Details;
  window: Details;
  type: Details;
  process: Details;
}
