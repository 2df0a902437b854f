"""Drives rocketmq-python-client through JSON-RPC 1.0 on the standard streams."""

import json
import os
import queue
import sys
import threading
from typing import Any, NotRequired, TypedDict

import rocketmq
from rocketmq.grpc_protocol import FilterType
from rocketmq.v5.util import Misc

# Left alone, the client points a UDP socket at a public address to learn its own.
Misc.get_local_ip = staticmethod(lambda: "127.0.0.1")


class Config(TypedDict):
    name: str
    nameServer: str
    group: NotRequired[str]
    namespace: NotRequired[str]
    accessKey: NotRequired[str]
    secretKey: NotRequired[str]
    checkOutcome: NotRequired[str]
    subscriptions: NotRequired[dict[str, str]]
    sql: NotRequired[bool]
    failOn: NotRequired[list[str] | None]


class Letter(TypedDict):
    id: NotRequired[str]
    topic: str
    body: str
    tag: NotRequired[str]
    keys: NotRequired[list[str]]
    properties: NotRequired[dict[str, str]]
    group: NotRequired[str]
    deliverAt: NotRequired[int]
    attempt: NotRequired[int]


class Sent(TypedDict):
    id: str
    recallHandle: str | None


class Transact(TypedDict):
    message: Letter
    outcome: str


class Recall(TypedDict):
    topic: str
    handle: str


class Change(TypedDict):
    id: str
    seconds: int


def connection(config: Config) -> rocketmq.ClientConfiguration:
    credentials = rocketmq.Credentials(config.get("accessKey", ""), config.get("secretKey", ""))
    return rocketmq.ClientConfiguration(config["nameServer"], credentials, config.get("namespace", ""))


def filters(config: Config) -> dict[str, rocketmq.FilterExpression]:
    kind = FilterType.SQL if config.get("sql") else FilterType.TAG
    return {topic: rocketmq.FilterExpression(text, kind) for topic, text in config["subscriptions"].items()}


def to_message(letter: Letter) -> rocketmq.Message:
    message = rocketmq.Message()
    message.topic, message.body = letter["topic"], letter["body"].encode()
    if "tag" in letter:
        message.tag = letter["tag"]
    for key in letter.get("keys", []):
        message.keys = key  # The setter adds.
    for name, value in letter.get("properties", {}).items():
        message.add_property(name, value)
    if "group" in letter:
        message.message_group = letter["group"]
    if "deliverAt" in letter:
        message.delivery_timestamp = letter["deliverAt"] // 1000
    return message


def to_letter(message: rocketmq.Message) -> Letter:
    return Letter(
        id=message.message_id, topic=message.topic, body=message.body.decode(), tag=message.tag,
        keys=sorted(message.keys), properties=message.properties, group=message.message_group,
        deliverAt=message.delivery_timestamp, attempt=message.delivery_attempt,
    )


class Producer(rocketmq.TransactionChecker):
    def __init__(self, config: Config) -> None:
        self.config = config
        self.client = rocketmq.Producer(connection(config), tuple(config.get("subscriptions", {})), self)
        self.client.startup()

    def check(self, message: rocketmq.Message) -> int:
        return int(rocketmq.TransactionResolution.Value(self.config["checkOutcome"]))

    def send(self, letter: Letter, transaction: rocketmq.Transaction | None = None) -> Sent:
        receipt = self.client.send(to_message(letter), transaction)
        return Sent(id=receipt.message_id, recallHandle=receipt.recall_handle)

    def transact(self, call: Transact) -> Sent:
        transaction = self.client.begin_transaction()
        sent = self.send(call["message"], transaction)
        if call["outcome"] == "COMMIT":
            transaction.commit()
        elif call["outcome"] == "ROLLBACK":
            transaction.rollback()
        return sent

    def recall(self, call: Recall) -> None:
        self.client.recall_message(call["topic"], call["handle"])

    def close(self, _: None) -> None:
        self.client.shutdown()


class Simple:
    def __init__(self, config: Config) -> None:
        self.received: dict[str, rocketmq.Message] = {}
        self.client = rocketmq.SimpleConsumer(connection(config), config["group"], filters(config))
        self.client.startup()

    def poll(self, _: None) -> list[Letter]:
        messages = self.client.receive(16, 600) or []
        self.received.update({message.message_id: message for message in messages})
        return [to_letter(message) for message in messages]

    def ack(self, message_id: str) -> None:
        self.client.ack(self.received[message_id])

    def change(self, call: Change) -> None:
        self.client.change_invisible_duration(self.received[call["id"]], call["seconds"])

    def close(self, _: None) -> None:
        self.client.shutdown()


class Push(rocketmq.MessageListener):
    def __init__(self, config: Config) -> None:
        self.fail_on = config.get("failOn") or []
        self.heard: queue.SimpleQueue[Letter] = queue.SimpleQueue()
        self.client = rocketmq.PushConsumer(connection(config), config["group"], self, filters(config))
        self.client.startup()

    def consume(self, message: rocketmq.Message) -> rocketmq.ConsumeResult:
        letter = to_letter(message)
        self.heard.put(letter)
        return rocketmq.ConsumeResult.FAILURE if letter["body"] in self.fail_on else rocketmq.ConsumeResult.SUCCESS

    def poll(self, _: None) -> list[Letter]:
        return [self.heard.get() for _ in range(self.heard.qsize())]

    def close(self, _: None) -> None:
        self.client.shutdown()


KINDS: dict[str, type[Producer | Simple | Push]] = {"Producer": Producer, "Simple": Simple, "Push": Push}
objects: dict[str, Producer | Simple | Push] = {}
writing = threading.Lock()


def call(method: str, argument: Any) -> object:
    target, name = method.split(".")
    if target != "Driver":
        return getattr(objects[target], name.lower())(argument)
    objects[argument["name"]] = KINDS[name](argument)
    return None


def answer(line: str) -> None:
    request = json.loads(line)
    try:
        result = call(request["method"], request["params"][0])
        response = {"id": request["id"], "result": {} if result is None else result}
    except Exception as failure:
        response = {"id": request["id"], "error": f"{type(failure).__name__}: {failure}"}
    with writing:
        print(json.dumps(response), file=sys.__stdout__, flush=True)


if __name__ == "__main__":
    sys.stdout = sys.stderr  # The client prints to it.
    for request_line in sys.stdin:
        threading.Thread(target=answer, args=(request_line,), daemon=True).start()
    os._exit(0)  # Clients leave threads behind.
