// The answers of the JSON API, as far as the console reads them. The Go package api defines them.

interface Page<T> { total: number; items: T[] }
interface Usage { used: number; limit: number }

interface Member {
  id: string; name: string; host: string; url?: string; role: "master" | "slave";
  epoch: number; since: string; ready: boolean; waiting?: string;
}
interface Term { epoch: number; master: string; began: string; ended?: string; cause?: string }
interface Replica { name: string; address: string; master: boolean; inSync: boolean; connected: boolean; lagBytes: number; lagMillis: number }
interface Totals {
  queues: number; topics: number; connections: number; consumers: number; scheduled: number;
  messages: number; enqueued: number; dequeued: number; blocked: number; slow: number;
  memory: Usage; store: Usage; temp: Usage; syncs: number; syncSeconds: number;
}
interface Status extends Member {
  version: string; store: string; lock?: string; user?: string; mayChange: boolean;
  members: Member[]; terms: Term[]; problems: string[]; totals?: Totals;
  replication?: { async: boolean; members: Replica[] };
}

interface Counts { size: number; inFlight: number; enqueued: number; dequeued: number; expired: number }
interface Destination extends Counts { destination: string; name: string; consumers: number; paused: boolean }
interface DurableSubscription extends Counts {
  clientId: string; name: string; destination: string; selector: string; connection?: string; offlineSince?: string;
}
interface Connection {
  id: string; clientId: string; user: string; protocol: string; remote: string; network: boolean;
  since: string; producers: number; consumers: number; blocked?: string;
}
interface Consumer {
  id: string; connection: string; clientId: string; remote: string; destination: string; selector: string;
  exclusive: boolean; browser: boolean; prefetch: number; inFlight: number; pending: number; acknowledged: number;
  slowSince?: string; stalled?: string;
}
interface Message {
  id: string; destination: string; kind: string; timestamp?: string; expires?: string; persistent: boolean;
  priority: number; redeliveries: number; correlationId?: string; replyTo?: string; type?: string; group?: string;
  user?: string; originalDestination?: string; properties: Record<string, string>;
  body: string; base64?: boolean; size: number; truncated?: boolean; damage?: string;
}
interface Messages { items: Message[]; more: boolean }
interface Job { id: string; destination: string; due: string; periodMillis: number; repeat: number; cron?: string; message?: Message }
interface Bridge {
  name: string; remote: string; broker: string; duplex: boolean; connected: boolean; error?: string;
  forwarded: number; received: number; stranded?: Record<string, number>;
}

// The console's own types.

type Child = Node | string | number | false | null | undefined | Child[];

/** One screen. It is made anew at each visit, and keeps its own state. */
interface View {
  title: string;
  /** Fetches what render shows. It is called every second, on a master only. */
  load(signal: AbortSignal): Promise<void>;
  render(status: Status): Child;
  /** The buttons beside the title, for an operator who may make changes. */
  actions?(status: Status): Child;
  /** Set if a slave has something to show here. */
  onSlave?: boolean;
}

interface Column<T> { title: string; cell(item: T): Child; kind?: "number" | "tight" | "wide"; sort?: string }
