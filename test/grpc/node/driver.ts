// Drives rocketmq-client-nodejs through JSON-RPC 1.0 on the standard streams.
import { createInterface } from 'node:readline';
import * as mq from 'rocketmq-client-nodejs';
import { FilterType, TransactionResolution } from 'rocketmq-client-nodejs/proto/apache/rocketmq/v2/definition_pb';

type Outcome = 'COMMIT' | 'ROLLBACK' | 'UNKNOWN';

interface Config {
  name: string;
  nameServer: string;
  group?: string;
  namespace?: string;
  accessKey?: string;
  secretKey?: string;
  checkOutcome?: Outcome;
  subscriptions?: Record<string, string>;
  sql?: boolean;
  failOn?: string[] | null;
}

interface Letter {
  id?: string;
  topic: string;
  body: string;
  tag?: string;
  keys?: string[];
  properties?: Record<string, string>;
  group?: string;
  deliverAt?: number;
  attempt?: number;
}

interface Sent {
  id: string;
  recallHandle: string;
}

function connection(config: Config): mq.BaseClientOptions {
  const { accessKey, secretKey = '' } = config;
  return {
    endpoints: config.nameServer,
    namespace: config.namespace ?? '',
    sessionCredentials: accessKey ? { accessKey, accessSecret: secretKey } : undefined,
  };
}

function consumption(config: Config): mq.SimpleConsumerOptions {
  const type = config.sql ? FilterType.SQL : FilterType.TAG;
  const filters = Object.entries(config.subscriptions ?? {}).map(([topic, text]) => [topic, new mq.FilterExpression(text, type)] as const);
  return { ...connection(config), consumerGroup: config.group ?? '', subscriptions: new Map(filters) };
}

function toMessage(letter: Letter): mq.MessageOptions {
  return {
    topic: letter.topic,
    body: Buffer.from(letter.body),
    tag: letter.tag,
    keys: letter.keys,
    properties: new Map(Object.entries(letter.properties ?? {})),
    messageGroup: letter.group,
    deliveryTimestamp: letter.deliverAt ? new Date(letter.deliverAt) : undefined,
  };
}

function toLetter(view: mq.MessageView): Letter {
  return {
    id: view.messageId,
    topic: view.topic,
    body: view.corrupted ? 'the digest does not match' : view.body.toString(),
    tag: view.tag,
    keys: view.keys,
    properties: Object.fromEntries(view.properties),
    group: view.messageGroup,
    deliverAt: view.deliveryTimestamp?.getTime(),
    attempt: view.deliveryAttempt,
  };
}

abstract class Actor {
  abstract readonly client: mq.BaseClient;

  close(): Promise<void> {
    return this.client.shutdown();
  }
}

class Producer extends Actor {
  readonly client: mq.Producer;

  constructor(config: Config) {
    super();
    const resolution = config.checkOutcome === 'COMMIT' ? TransactionResolution.COMMIT : TransactionResolution.ROLLBACK;
    this.client = new mq.Producer({ ...connection(config), topics: Object.keys(config.subscriptions ?? {}), checker: { check: async () => resolution } });
  }

  async send(letter: Letter, transaction?: ReturnType<mq.Producer['beginTransaction']>): Promise<Sent> {
    const receipt = await this.client.send(toMessage(letter), transaction);
    return { id: receipt.messageId, recallHandle: receipt.recallHandle };
  }

  async transact(call: { message: Letter; outcome: Outcome }): Promise<Sent> {
    const transaction = this.client.beginTransaction();
    const sent = await this.send(call.message, transaction);
    if (call.outcome === 'COMMIT') {
      await transaction.commit();
    } else if (call.outcome === 'ROLLBACK') {
      await transaction.rollback();
    }
    return sent;
  }

  async recall(call: { topic: string; handle: string }): Promise<void> {
    await this.client.recallMessage(call.topic, call.handle);
  }
}

class Simple extends Actor {
  readonly client: mq.SimpleConsumer;
  readonly #received = new Map<string, mq.MessageView>();

  constructor(config: Config) {
    super();
    this.client = new mq.SimpleConsumer(consumption(config));
  }

  async poll(): Promise<Letter[]> {
    const views = await this.client.receive(16, 600_000);
    views.forEach(view => this.#received.set(view.messageId, view));
    return views.map(toLetter);
  }

  ack(id: string): Promise<void> {
    return this.client.ack(this.#received.get(id)!);
  }

  change(call: { id: string; seconds: number }): Promise<void> {
    return this.client.changeInvisibleDuration(this.#received.get(call.id)!, call.seconds * 1000);
  }
}

class Push extends Actor {
  readonly client: mq.PushConsumer;
  readonly #heard: Letter[] = [];

  constructor(config: Config) {
    super();
    const consume = (view: mq.MessageView): mq.ConsumeResult => {
      const letter = toLetter(view);
      this.#heard.push(letter);
      return config.failOn?.includes(letter.body) ? mq.ConsumeResult.FAILURE : mq.ConsumeResult.SUCCESS;
    };
    this.client = new mq.PushConsumer({ ...consumption(config), messageListener: { consume } });
  }

  poll(): Letter[] {
    return this.#heard.splice(0);
  }
}

const kinds: Record<string, new (config: Config) => Actor> = { Producer, Simple, Push };
const actors = new Map<string, Actor>();

async function call(method: string, argument: unknown): Promise<unknown> {
  const [target, name] = method.split('.');
  if (target !== 'Driver') {
    const actor = actors.get(target)!;
    return Reflect.apply(Reflect.get(actor, name.toLowerCase()), actor, [argument]);
  }
  const config = argument as Config;
  const actor = new kinds[name](config);
  await actor.client.startup();
  actors.set(config.name, actor);
  return undefined;
}

// The client wraps the broker's words in errors of its own, so every cause counts.
function describe(failure: unknown): string {
  return failure instanceof Error && failure.cause ? `${failure}\ncaused by ${describe(failure.cause)}` : String(failure);
}

async function answer(line: string): Promise<void> {
  const { id, method, params } = JSON.parse(line) as { id: number; method: string; params: [unknown] };
  const response = await call(method, params[0]).then(
    result => ({ id, result: result ?? {} }),
    failure => ({ id, error: describe(failure) }),
  );
  respond(JSON.stringify(response) + '\n');
}

const respond = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr); // The client logs to it.
createInterface({ input: process.stdin }).on('line', answer).on('close', () => process.exit());
